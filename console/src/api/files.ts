import { type FileInfo, type Files, type SandboxInfo, type Schemas } from "space-sdk";
import { withQuery } from "../lib/route";
import { save, toBlob } from "../lib/save";
import { handleOf } from "./client";
import { linkTo, pathOf } from "./sandboxes";
import { session } from "./session";

/** A sandbox's files, with one user's permissions. An empty `user` is the template's. */
export class Disk {
  readonly files: Files;

  constructor(
    readonly sandbox: SandboxInfo,
    readonly user = "",
  ) {
    const { files } = handleOf(sandbox);
    this.files = user ? files.asUser(user) : files;
  }

  linkTo(path: string, page = ""): string {
    return linkTo(this.sandbox, "files", { path, user: this.user, page });
  }

  /** Returns the path for a new entry of a folder. The API would silently replace an old one. */
  async unusedPath(folder: string, name: string): Promise<string> {
    const path = name.startsWith("/") ? name : joined(folder, name);
    if (await this.files.exists(path)) throw new Error(`${path} exists already.`);
    return path;
  }

  /** Downloads a file, or a folder as a tar archive. */
  async download({ path, name, file_type }: FileInfo): Promise<void> {
    const archive = file_type === "directory";
    save(
      archive ? `${name || "root"}.tar` : name,
      await this.files.receive(path, toBlob, { archive }),
    );
  }

  /**
   * Uploads a file. The old one is replaced only once the server has every byte, so `cancel` is
   * offered until then. This does not use the SDK, because `fetch` cannot report progress.
   */
  upload(folder: string, file: File, report: (sent: number, cancel?: () => void) => void) {
    const request = new XMLHttpRequest();
    const query = { path: joined(folder, file.name), user: this.user };
    request.open("PUT", withQuery(`${pathOf(this.sandbox)}/files/content`, query));
    request.setRequestHeader("Authorization", `Bearer ${session.value?.token ?? ""}`);
    request.responseType = "json";
    const tell = (sent: number) =>
      report(sent, sent < file.size ? () => request.abort() : undefined);
    request.upload.onprogress = ({ loaded }) => tell(loaded);
    return new Promise<void>((resolve, reject) => {
      const fail = (why: string) => reject(new Error(`${file.name}: ${why}`));
      request.onabort = () => fail("the upload was cancelled.");
      request.onerror = () => fail("the connection to the server broke.");
      request.onload = () => {
        const problem = request.response as Partial<Schemas["Error"]> | null;
        if (request.status === 200) resolve();
        else fail(problem?.message ?? `the server answered ${request.status}.`);
      };
      request.send(file);
      tell(0);
    });
  }
}

export function parentOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/")) || "/";
}

function joined(folder: string, name: string): string {
  return `${folder.replace(/\/$/, "")}/${name}`;
}
