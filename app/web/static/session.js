// Signing in and out. The sign-in and error pages carry a copy of this file, so it imports nothing.

const PREFIX = document.documentElement.dataset.prefix;
const SESSION = `${PREFIX}/ui/session`;
const form = document.querySelector("#sign-in");

function openAgain() {
  location.replace(location.pathname + location.search);
}

async function signIn(event) {
  event.preventDefault();
  // A header holds bytes, not characters.
  const key = String.fromCharCode(...new TextEncoder().encode(form.elements.key.value.trim()));
  const problem = document.querySelector("#sign-in-problem");
  try {
    const response = await fetch(SESSION, { method: "POST", headers: { Authorization: `Bearer ${key}` } });
    if (response.ok) return openAgain();
    problem.textContent = response.status === 401 ? "This key is unknown or revoked." : (await response.json()).detail;
  } catch {
    problem.textContent = "The service did not answer. Try again in a moment.";
  }
  problem.hidden = false;
  form.elements.key.select();
}

form?.addEventListener("submit", signIn);

// A browser holds the cookie back when it follows a link from another site, but sends it when this page asks.
if (form && "fromOtherSite" in form.dataset) {
  fetch(SESSION, { method: "POST" }).then((response) => response.ok && openAgain());
}

/** Only the service can remove the cookie, so without its answer the user is still signed in, and must know that. */
async function signOut() {
  const response = await fetch(SESSION, { method: "DELETE" }).catch(() => null);
  if (response?.ok || response?.status === 401) return location.assign(`${PREFIX}/`);
  const outcome = document.querySelector("#outcome");
  outcome.textContent = "You are still signed in, because the service did not answer. Try again when it is back.";
  outcome.classList.add("bad");
  outcome.hidden = false;
  outcome.focus();
}

document.querySelector("#sign-out")?.addEventListener("click", signOut);
