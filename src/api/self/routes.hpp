// What the server says about itself, and its pages.
#pragma once

#include "api/routes.hpp"

namespace space::api::self {

// The catalogue is read only when a request comes, by when it is complete.
using SharedCatalogue = std::shared_ptr<const Catalogue>;
void add_description_routes(Routes routes, const SharedCatalogue& catalogue);
void add_admin_description_routes(Routes routes, const SharedCatalogue& catalogue);
void add_catalogue_routes(Routes& routes, const SharedCatalogue& catalogue);
void add_page_routes(Routes routes, const Services& services);

}  // namespace space::api::self
