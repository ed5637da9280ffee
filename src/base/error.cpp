#include "base/error.hpp"

#include <system_error>

#include <boost/system/system_error.hpp>

namespace space {

Error Error::from_errno(int number, std::string_view action) {
  const bool peer_is_gone = number == EPIPE || number == ECONNRESET || number == ECONNREFUSED ||
                            number == EHOSTUNREACH || number == ETIMEDOUT;
  return Error(peer_is_gone ? Code::unavailable : Code::internal, action, ": ",
               std::generic_category().message(number))
      .with_errno(number);
}

Error Error::from(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    return error;
  } catch (const Cancelled& cancelled) {
    return Error(Code::cancelled, cancelled.what());
  } catch (const boost::system::system_error& error) {
    const bool cancelled = error.code() == boost::system::errc::operation_canceled;
    return Error(cancelled ? Code::cancelled : Code::internal, error.code().message());
  } catch (const std::system_error& error) {
    return Error(Code::internal, error.what()).with_errno(error.code().value());
  } catch (const std::exception& error) {
    return Error(Code::internal, error.what());
  } catch (...) {
    return Error(Code::internal, "an unknown exception");
  }
}

Error Error::from_unless_cancelled() {
  Error error = from();
  if (error.code() == Code::cancelled) std::rethrow_exception(std::current_exception());
  return error;
}

std::optional<std::string_view> Error::detail(std::string_view key) const {
  for (const auto& [name, value] : details_) {
    if (name == key) return value;
  }
  return std::nullopt;
}

Error Error::with(std::string key, std::string value) && {
  details_.emplace_back(std::move(key), std::move(value));
  return std::move(*this);
}

Error Error::with_errno(int number) && {
  errno_ = number;
  return std::move(*this);
}

}  // namespace space
