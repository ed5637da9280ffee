// The routes that serve documents and not API resources: the OpenAPI documents, llms.txt, the list
// of routes, the web console and /metrics.
#pragma once

#include "api/routes.hpp"

namespace space::api::web {

// The catalogue is still being filled when these routes are added. They read it only when a request
// arrives, and by then it is complete.
using SharedCatalogue = std::shared_ptr<const Catalogue>;
void add_description_routes(Routes routes, const SharedCatalogue& catalogue);
void add_admin_description_routes(Routes routes, const SharedCatalogue& catalogue);
void add_catalogue_routes(Routes& routes, const SharedCatalogue& catalogue);
void add_page_routes(Routes routes, const Services& services);

}  // namespace space::api::web
