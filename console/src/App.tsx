import type { ComponentType } from "preact";
import { signOut } from "./api/auth";
import { type Session, session } from "./api/session";
import { route } from "./lib/route";
import { useStore } from "./lib/store";
import { Audit } from "./pages/Audit";
import { Keys } from "./pages/Keys";
import { Nodes } from "./pages/Nodes";
import { Pools } from "./pages/Pools";
import { Sandboxes } from "./pages/Sandboxes";
import { SignIn } from "./pages/SignIn";
import { TemplatePage } from "./pages/TemplatePage";
import { Templates } from "./pages/Templates";
import { SandboxPage } from "./sandbox/SandboxPage";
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
  { path: "pools", title: "Warm pools", List: Pools, adminOnly: true },
  { path: "nodes", title: "Nodes", List: Nodes, adminOnly: true },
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
