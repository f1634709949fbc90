// What the upload page asks of the service, which alone reads files, so that a preview cannot differ from the upload.

import { call, parsed, send } from "../api.js";

// Enough for the reader's first stretch of rows, so that it never meets the cut.
const BEGINNING_BYTES = 8 * 2 ** 20;
// None of these may hide the columns. The upload itself checks them.
const LENIENT = { dry_run: "true", on_error: "skip", new_columns: "true", repeat: "true" };
const BYTES = { "Content-Type": "application/octet-stream" };

/** An array repeats its parameter, since a name may hold commas. */
function query(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  return new URLSearchParams(given.flatMap(([name, value]) => [value].flat().map((each) => [name, each])));
}

/** The file's columns and first rows. `onProgress` hears how much is sent of a file that is needed whole. */
export async function previewOf(policy, file, parameters, onProgress) {
  const ask = async (body, options) => {
    const path = `/ui/policies/${policy}/preview?${query({ ...parameters, is_cut: body.size < file.size })}`;
    return parsed(await send("POST", path, body, { headers: BYTES, ...options }));
  };
  const preview = await ask(file.slice(0, BEGINNING_BYTES));
  return preview.needs_whole_file ? ask(file, { onProgress }) : preview;
}

/** Checks a small file whole, and a large one by the excerpt that its preview came with. */
export async function dryRun(policy, file, { excerpt, warnings }, parameters) {
  const path = `/policies/${policy}/logs?${query({ ...parameters, ...LENIENT, ...(excerpt && { sheet: undefined }) })}`;
  const answer = parsed(await send("POST", path, excerpt ?? file, { headers: BYTES }));
  // The first warning is on overlaps if there are any. An excerpt cannot tell how large they are; the upload asks.
  const own = answer.warnings.slice(excerpt && answer.overlaps.length ? 1 : 0);
  return { ...answer, warnings: [...new Set([...warnings, ...own])] };
}

/** Sending it again with the same `retryKey`, as after a lost answer, stores the file once. */
export async function store(policy, file, parameters, retryKey, onProgress) {
  const headers = {
    ...BYTES,
    "Idempotency-Key": retryKey,
    "Content-Disposition": `attachment; filename*=UTF-8''${encodeURIComponent(file.name).replaceAll("'", "%27")}`,
  };
  const path = `/policies/${policy}/logs?${query({ on_doubt: "fail", ...parameters })}`;
  return parsed(await send("POST", path, file, { headers, onProgress }));
}

/** Its status, with its first `uploads`. Null for a policy that the upload would create. */
export async function existingPolicy(name) {
  try {
    const status = await call("GET", `/policies/${name}`);
    return { ...status, uploads: (await call("GET", `/policies/${name}/uploads?limit=1000`)).items };
  } catch (problem) {
    if (problem.status === 404) return null;
    throw problem;
  }
}
