// Sends the list of customers, and offers the send list that comes back.

import { send } from "../api.js";
import { find } from "../dom.js";
import { show, showProblem, wait } from "../fragments.js";

const place = find("#list-answer");
let latest = null;

/** A list that was made under other limits must not be taken for the one that the page describes. */
export function dropSendList() {
  if (!place) return;
  latest = null;
  URL.revokeObjectURL(find("#download")?.href ?? "");
  place.replaceChildren();
  place.ariaBusy = "false";
}

export async function makeSendList(path, limits) {
  dropSendList();
  wait(place, "Deciding for the list…");
  const options = { ...limits, decimal: find("#decimal").value || undefined, sheet: find("#sheet").value.trim() || undefined };
  const headers = { "Content-Type": "application/octet-stream" };
  const query = new URLSearchParams({ options: JSON.stringify(options), planned_for: Math.round(find("#list-size").valueAsNumber) || 0 });
  const asking = (latest = send("POST", `${path}?${query}`, find("#customers").files[0], { headers }));
  const [{ value: text, reason }] = await Promise.allSettled([asking]);
  if (latest !== asking) return;
  place.ariaBusy = "false";
  if (reason) return showProblem(place, reason);
  const end = text.indexOf("\n");
  show(place, JSON.parse(text.slice(0, end)));
  find("#download").href = URL.createObjectURL(new Blob([text.slice(end + 1)], { type: "text/csv" }));
}
