// A wrapper of runc, through which every container and every step of a build starts. It makes them
// trust the gateway's root certificate while they run. The certificate is taken out again
// afterwards, so that it is not part of an image that is built or committed here.
#pragma once

#include <string>
#include <vector>

namespace space::guest::docker {

int runc_main(std::vector<std::string> arguments);

}  // namespace space::guest::docker
