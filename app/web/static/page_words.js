// The service's messages in the words of the pages, as app/web/page_words.py does for templates.

import { PHRASES, QUOTED } from "./phrases.js"; // no file: app/web/dashboard.py writes it from that module's table

const REWORDINGS = Object.entries(PHRASES).map(([pattern, words]) => [new RegExp(`(${QUOTED})|${pattern}`, "g"), words]);

export function inPageWords(message) {
  for (const [pattern, words] of REWORDINGS) {
    message = message.replace(pattern, (_, quoted, fact) => quoted ?? words.replace("{}", () => fact));
  }
  return message;
}

/** An answer or a refusal, with each of its messages reworded. */
export function withPageWords(answer) {
  const reworded = { ...answer };
  for (const name of ["detail", "summary", "held_back"]) if (answer[name]) reworded[name] = inPageWords(answer[name]);
  if (answer.warnings) reworded.warnings = answer.warnings.map(inPageWords);
  if (answer.errors) reworded.errors = answer.errors.map((error) => ({ ...error, message: inPageWords(error.message) }));
  return reworded;
}
