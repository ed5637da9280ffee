import { Fragment } from "preact";
import { api } from "../api/client";
import { session } from "../api/session";
import { useQuery } from "../lib/query";
import { route } from "../lib/route";
import { useStore } from "../lib/store";
import { Frame } from "../ui/Frame";
import { Heading, Toolbar } from "../ui/Heading";
import { Empty, Loaded } from "../ui/Loaded";
import { NavLink } from "../ui/NavLink";
import { useSearch } from "../ui/useSearch";
import { Endpoint } from "./Endpoint";
import { Guide } from "./Guide";
import { type Document, type Operation, operationsOf } from "./openapi";
import "./reference.css";
import { CurrentDocument, Prose } from "./Schema";

const NATIVE = session.value ? "/openapi-full.json" : "/openapi.json";

const DOCUMENTS = [
  { name: "native", title: "Native API", url: NATIVE },
  { name: "supported", title: "Supported subset", url: "/openapi-m1.json" },
  { name: "admin", title: "Admin API", url: "/admin/api/openapi.json" },
] as const;

function tagOf(operation: Operation): string {
  return operation.tags?.[0] ?? "Other";
}

function Endpoints({ document, url }: { document: Document; url: string }) {
  const search = useSearch();
  const found = operationsOf(document).filter(({ method, path, summary }) =>
    [method, path, summary].join(" ").toLowerCase().includes(search.text.toLowerCase()),
  );
  return (
    <CurrentDocument.Provider value={document}>
      <Heading title={document.info.title} below={<Prose text={document.info.description} />}>
        <a href={url.replace("-full", "")}>OpenAPI document</a>
        {search.box}
      </Heading>
      {!search.text && <Guide {...document} />}
      {found.length === 0 && <Empty>No route matches.</Empty>}
      {[...new Set(found.map(tagOf))].map((tag) => (
        <Fragment key={tag}>
          <Toolbar title={tag} />
          <div class="card">
            {found
              .filter((operation) => tagOf(operation) === tag)
              .map((operation) => (
                <Endpoint key={operation.method + operation.path} operation={operation} />
              ))}
          </div>
        </Fragment>
      ))}
    </CurrentDocument.Provider>
  );
}

export function Reference() {
  const [name] = useStore(route).segments;
  const { url } = DOCUMENTS.find((each) => each.name === name) ?? DOCUMENTS[0];
  const query = useQuery(url, () => api().get<Document>(url), "once");
  return (
    <Frame
      navigation={DOCUMENTS.map((each) => (
        <NavLink href={`#/${each.name}`} current={each.url === url}>
          {each.title}
        </NavLink>
      ))}
      footer={<a href="/">Console</a>}
    >
      <Loaded query={query}>{(document) => <Endpoints document={document} url={url} />}</Loaded>
    </Frame>
  );
}
