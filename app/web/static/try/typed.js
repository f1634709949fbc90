// The page on which a context is typed, for a key that may not read the log.

import { find } from "../dom.js";
import { decide, decideOnSubmit, versus } from "./asking.js";

const MOST_RANKED = 100;

function readRequest() {
  try {
    return { context: JSON.parse(find("#typed").value.trim() || "{}"), top: MOST_RANKED, versus: versus() };
  } catch {
    throw new Error('The context is not JSON. Write it as {"plan": "plus", "orders": 4}.');
  }
}

find("#policy").addEventListener("change", () => (find("#versus").disabled = false));
decideOnSubmit(find("#context"), () => decide(find("#policy").value, readRequest));
