// The Plan page's questions live after the # of its address, so a reload, a colleague and the report all get them.

const KINDS = ["comparison", "budget"];

export function readQuestions() {
  try {
    const all = JSON.parse(decodeURIComponent(location.hash.slice(1)));
    return Object.fromEntries(KINDS.filter((kind) => all[kind]).map((kind) => [kind, all[kind]]));
  } catch {
    return {}; // no questions, or an address that was cut short
  }
}

// Opening other questions in the same tab loads no page by itself.
addEventListener("hashchange", () => Object.keys(readQuestions()).length && location.reload());

export function asHash(questions) {
  return `#${encodeURIComponent(JSON.stringify(questions))}`;
}
