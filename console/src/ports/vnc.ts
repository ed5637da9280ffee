// Connects noVNC to a sandbox's screen. It is loaded only when someone watches a desktop.
import RFB from "@novnc/novnc";
import { type SandboxInfo, type Schemas, toBase64 } from "space-sdk";
import { api, handleOf } from "../api/client";
import { pathOf } from "../api/sandboxes";

// Starts a VNC server that ends with its one viewer. It has a password, since an E2B sandbox's ports
// are public. It runs under another name, since E2B's SDK takes any x11vnc for its own.
const SERVE = `# The console's live view
export DISPLAY=\${DISPLAY:-:0}
if ! xdpyinfo >/dev/null 2>&1; then
  setsid Xvfb "$DISPLAY" -ac -screen 0 1280x800x24 -nolisten tcp >/dev/null 2>&1 &
  timeout 30 sh -c 'until xdpyinfo >/dev/null 2>&1; do sleep 0.1; done' || exit
  env -u VIEW_PASSWORD setsid startxfce4 >/dev/null 2>&1 &
fi
cd "$(mktemp -d)" && ln -s /usr/bin/x11vnc live-view && echo "$VIEW_PASSWORD" >password || exit
./live-view -quiet -localhost -autoport 5950 -once -timeout 60 -passwdfile rm:password
rm -r "$PWD"`;

async function startServer(sandbox: SandboxInfo, password: string): Promise<number> {
  let printed = "";
  for await (const { text } of await handleOf(sandbox).stream(SERVE, {
    env: { VIEW_PASSWORD: password },
  })) {
    printed += text;
    const port = /^PORT=(\d+)\n/m.exec(printed)?.[1];
    if (port) return Number(port);
  }
  throw new Error(`The sandbox's VNC server did not start. ${printed.slice(-500)}`);
}

export async function watchDesktop(sandbox: SandboxInfo, host: HTMLElement): Promise<RFB> {
  // VNC uses only 8 characters, so each should carry as much as it can.
  const password = toBase64(crypto.getRandomValues(new Uint8Array(6)));
  const port = await startServer(sandbox, password);
  const body = { port, protocol: "tcp" };
  const { id, attach } = await api().call<Schemas["Session"]>(
    "POST",
    `${pathOf(sandbox)}/port-sessions`,
    { body },
  );
  const url = `${await api().dataPlaneUrl()}/v1/sessions/${id}/attach`;
  const socket = new WebSocket(url.replace("http", "ws"), attach?.token);
  // Text messages are about the session. Only the binary ones are the port's bytes.
  socket.addEventListener("message", (event) => {
    if (typeof event.data === "string") event.stopImmediatePropagation();
  });
  const viewer = new RFB(host, socket, { credentials: { password } });
  viewer.addEventListener(
    "disconnect",
    () =>
      void handleOf(sandbox)
        .ports.close(port)
        .catch(() => undefined),
  );
  return Object.assign(viewer, { viewOnly: true, scaleViewport: true, background: "none" });
}
