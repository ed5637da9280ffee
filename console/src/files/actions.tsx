import type { FileInfo } from "space-sdk";
import { type Disk, parentOf } from "../api/files";
import { draftProps, keepDraft } from "../lib/drafts";
import { bytes } from "../lib/format";
import { DeleteButton, DialogButton, type Submit } from "../ui/Dialog";
import { Field, type Values } from "../ui/Form";

export interface EntryProps {
  disk: Disk;
  entry: FileInfo;
}

function Upload({ disk, entry }: EntryProps) {
  const submit: Submit = async (values, report) => {
    for (const file of values.getAll("files") as File[]) {
      await disk.upload(entry.path, file, (sent, cancel) =>
        report({
          text: `${file.name}: ${bytes(sent)} of ${bytes(file.size)}`,
          fraction: sent / (file.size || 1),
          cancel,
        }),
      );
    }
  };
  return (
    <DialogButton label="Upload" title={`Upload to ${entry.path}`} submit={submit}>
      <Field
        label="Files"
        name="files"
        type="file"
        hint="A file of the same name is replaced."
        multiple
        required
      />
    </DialogButton>
  );
}

/** The text is kept as a draft, because a suspend takes this tab away with its dialogs. */
function NewText() {
  return <textarea name="text" rows={8} spellcheck={false} {...draftProps("file")} />;
}

/** The buttons that add something to a folder. */
export function FolderActions({ disk, entry }: EntryProps) {
  const newPath = (values: Values) => disk.unusedPath(entry.path, values.text("path").trim());
  const makeFile = async (values: Values) => {
    await disk.files.write(await newPath(values), values.text("text"));
    keepDraft("file", undefined);
  };
  return (
    <>
      <DialogButton
        label="New file"
        title={`New file in ${entry.path}`}
        verb="Create"
        submit={makeFile}
      >
        <Field label="Name" name="path" required />
        <Field label="Text">
          <NewText />
        </Field>
      </DialogButton>
      <DialogButton
        label="New folder"
        title={`New folder in ${entry.path}`}
        verb="Create"
        submit={async (values) => disk.files.mkdir(await newPath(values))}
      >
        <Field label="Name" name="path" required />
      </DialogButton>
      <Upload disk={disk} entry={entry} />
    </>
  );
}

/** The buttons in an entry's row. */
export function EntryActions({ disk, entry: { path, name, file_type } }: EntryProps) {
  const isFolder = file_type === "directory";
  const rename = async (values: Values) =>
    disk.files.rename(path, await disk.unusedPath(parentOf(path), values.text("new_path").trim()));
  return (
    <>
      <DialogButton label="Rename" subject={name} title={`Rename ${name}`} submit={rename}>
        <Field
          label="New name"
          name="new_path"
          defaultValue={name}
          hint="A path moves it."
          required
        />
      </DialogButton>
      <DeleteButton subject={name} submit={() => disk.files.remove(path, { recursive: isFolder })}>
        <p>{isFolder && "All that is in it goes with it. "}This cannot be undone.</p>
      </DeleteButton>
    </>
  );
}
