import type { Abortable, Api, Limited, Query } from "./api.js";
import { EventsExpiredError } from "./errors.js";
import type { EventType, SpaceEvent } from "./models.js";
import { Stream } from "./stream.js";

const PATH = "/v1/events";

export interface EventFilter extends Abortable {
  /** Only the events after this sequence number. */
  after?: number;
  types?: readonly EventType[];
  sandboxId?: string;
}

/** An event, or a notice about the stream itself, whose type starts with "stream.". */
interface Frame {
  type: string;
  sequence?: number;
  missed?: number;
}

/** Yields events as they happen, each once and in order, across restarts of the server. */
export class EventStream implements AsyncIterable<SpaceEvent>, AsyncDisposable {
  /** The sequence number up to which it has yielded the events. */
  position = 0;
  readonly #stream: Stream<Frame>;
  #frames: Frame[] = [];
  #isClosed = false;

  private constructor(api: Api, filter: EventFilter) {
    this.#stream = new Stream(api, () => ["GET", PATH, { query: queryOf(filter) }], filter.signal);
  }

  /** Connects. A client's `events.stream` calls this. */
  static async open(api: Api, filter: EventFilter): Promise<EventStream> {
    const events = new EventStream(api, filter);
    await events.#nextFrame(); // The first frame only says where the stream starts.
    return events;
  }

  /** Leaving the loop closes the connection. Another loop goes on where that one stopped. */
  async *[Symbol.asyncIterator](): AsyncGenerator<SpaceEvent, void> {
    this.#isClosed = false;
    try {
      for (let frame; (frame = await this.#nextFrame()); ) {
        if (frame.type === "stream.gap")
          throw new EventsExpiredError(`${String(frame.missed)} events have expired`);
        if (!frame.type.startsWith("stream.")) yield frame as SpaceEvent;
      }
    } finally {
      this.close();
    }
  }

  /** Closes the connection, and ends a loop that is waiting for an event. */
  close(): void {
    this.#isClosed = true;
    this.#stream.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.close();
    return Promise.resolve();
  }

  async #nextFrame(): Promise<Frame | undefined> {
    while (!this.#isClosed) {
      const frame = this.#frames.shift();
      if (frame) {
        this.position = frame.sequence ?? this.position;
        return frame;
      }
      this.#frames = await this.#stream.read();
    }
    return undefined;
  }
}

/** What has happened to the organisation's sandboxes and builds in the last 7 days. */
export class Events {
  constructor(private readonly api: Api) {}

  /** Opens a stream of the events after a sequence number, or else of those to come. */
  stream(filter: EventFilter = {}): Promise<EventStream> {
    return EventStream.open(this.api, filter);
  }

  /** Lists events, oldest first. */
  async list(filter: EventFilter & Limited = {}): Promise<SpaceEvent[]> {
    const { limit, signal } = filter;
    return (await this.api.list<SpaceEvent>(PATH, { query: queryOf(filter), limit, signal })).data;
  }
}

function queryOf({ after, types, sandboxId }: EventFilter): Query {
  return { after, types: types?.join() || undefined, sandbox_id: sandboxId };
}
