// Asio's non-template code, compiled once here instead of in every file.
#include <boost/asio/impl/src.hpp>
