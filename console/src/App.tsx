import type { ComponentType } from "preact";
import { Audit } from "./admin/Audit";
import { Keys } from "./admin/Keys";
import { Nodes } from "./admin/Nodes";
import { OrgPage, Orgs } from "./admin/Orgs";
import { Pools } from "./admin/Pools";
import { signOut } from "./api/auth";
import { type Session, session } from "./api/session";
import { route } from "./lib/route";
import { useStore } from "./lib/store";
import { Credentials } from "./pages/Credentials";
import { RecordingPage, Recordings } from "./pages/Recordings";
import { Sandboxes } from "./pages/Sandboxes";
import { SignIn } from "./pages/SignIn";
import { Volumes } from "./pages/Volumes";
import { WebhookPage, Webhooks } from "./pages/Webhooks";
import { SandboxPage } from "./sandbox/SandboxPage";
import { TemplatePage } from "./templates/TemplatePage";
import { Templates } from "./templates/Templates";
import { ActionButton } from "./ui/Button";
import { Frame } from "./ui/Frame";
import { Heading } from "./ui/Heading";
import { NavLink } from "./ui/NavLink";
import { Notice } from "./ui/Notice";

interface Section {
  path: string;
  title: string;
  List: ComponentType;
  Item?: ComponentType<{ id: string; part: string | undefined }>;
  adminOnly?: true;
}

const SECTIONS: Section[] = [
  { path: "sandboxes", title: "Sandboxes", List: Sandboxes, Item: SandboxPage },
  { path: "templates", title: "Templates", List: Templates, Item: TemplatePage },
  { path: "volumes", title: "Volumes", List: Volumes },
  { path: "credentials", title: "Credentials", List: Credentials },
  { path: "recordings", title: "Recordings", List: Recordings, Item: RecordingPage },
  { path: "webhooks", title: "Webhooks", List: Webhooks, Item: WebhookPage },
  { path: "pools", title: "Warm pools", List: Pools, adminOnly: true },
  { path: "nodes", title: "Nodes", List: Nodes, adminOnly: true },
  { path: "orgs", title: "Organisations", List: Orgs, Item: OrgPage, adminOnly: true },
  { path: "keys", title: "API keys", List: Keys, adminOnly: true },
  { path: "audit", title: "Audit log", List: Audit, adminOnly: true },
];

function NotFound() {
  return <Heading title="No such page" below="It does not exist, or it is for admins." />;
}

function Console({ email, isAdmin }: Session) {
  const [path = "sandboxes", id, part] = useStore(route).segments;
  const sections = SECTIONS.filter((section) => isAdmin || !section.adminOnly);
  const { List = NotFound, Item } = sections.find((section) => section.path === path) ?? {};
  return (
    <Frame
      navigation={sections.map((section) => (
        <NavLink href={`#/${section.path}`} current={section.path === path}>
          {section.title}
        </NavLink>
      ))}
      footer={
        <>
          <small>{email ?? "Signed in with a key"}</small>
          <a href="/reference">API reference</a>
          <ActionButton label="Sign out" action={signOut} />
        </>
      }
    >
      {id && Item ? <Item key={id} id={id} part={part} /> : <List />}
    </Frame>
  );
}

export function App() {
  const signedIn = useStore(session);
  return (
    <>
      {signedIn ? <Console {...signedIn} /> : <SignIn />}
      <Notice />
    </>
  );
}
