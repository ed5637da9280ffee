// Watches a Chromium through its DevTools protocol, and changes nothing in it.

export interface Tab {
  targetId: string;
  type: string;
  title: string;
  url: string;
}

interface Message {
  method?: string;
  sessionId?: string;
  params: { targetInfo: Tab; targetId: string; sessionId: string | number; data: string };
}

interface Watcher {
  onTabs: (tabs: Tab[]) => void;
  /** Receives each picture of the watched tab, as a JPEG in base64. */
  onFrame: (jpeg: string) => void;
  onEnd: () => void;
}

export class Screencast {
  readonly #socket: WebSocket;
  readonly #tabs = new Map<string, Tab>();
  #session: string | undefined;
  #lastId = 0;

  constructor(
    url: string,
    private readonly watcher: Watcher,
  ) {
    this.#socket = new WebSocket(url);
    this.#socket.onopen = () => this.#send("Target.setDiscoverTargets", { discover: true });
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data as string) as Message);
    this.#socket.onclose = watcher.onEnd;
  }

  watch(targetId: string): void {
    this.#send("Target.attachToTarget", { targetId, flatten: true });
  }

  close(): void {
    this.#socket.onclose = null;
    this.#socket.close();
  }

  #receive({ method, sessionId, params }: Message): void {
    switch (method) {
      case "Target.targetCreated":
      case "Target.targetInfoChanged":
        if (params.targetInfo.type === "page")
          this.#tabs.set(params.targetInfo.targetId, params.targetInfo);
        this.watcher.onTabs([...this.#tabs.values()]);
        break;
      case "Target.targetDestroyed":
        this.#tabs.delete(params.targetId);
        this.watcher.onTabs([...this.#tabs.values()]);
        break;
      case "Target.attachedToTarget":
        if (this.#session) this.#send("Target.detachFromTarget", { sessionId: this.#session });
        this.#session = String(params.sessionId);
        this.#send("Page.startScreencast", { format: "jpeg", quality: 80 }, this.#session);
        break;
      case "Page.screencastFrame":
        if (sessionId === this.#session) this.watcher.onFrame(params.data);
        this.#send("Page.screencastFrameAck", { sessionId: params.sessionId }, sessionId);
    }
  }

  #send(method: string, params: object, sessionId?: string): void {
    this.#socket.send(JSON.stringify({ id: ++this.#lastId, method, params, sessionId }));
  }
}
