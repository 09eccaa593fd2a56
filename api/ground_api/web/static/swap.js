// Parts of a page are refreshed by fetching the whole page, so each state has a URL that works alone.

const pending = new Map();

/** The element with this id, on the page at `url`. Rejects with words that a person can act on. */
export async function fetchPart(url, id, signal) {
  const reply = await fetch(url, { signal }).catch(() => {
    throw new Error("The server cannot be reached. Try again in a moment.");
  });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const part = page.getElementById(id);
  if (part) return part;
  if (reply.redirected) throw new Error("Your session has ended. Reload the page to sign in.");
  const reason = page.querySelector(".alone p")?.textContent; // a proxy's own page has none
  throw new Error(reason ?? `The server answered ${reply.status}. Try again in a moment.`);
}

/** Say above an element why it could not be refreshed, or clear that notice if there is no error. */
export function report(element, error) {
  document.getElementById("unrefreshed")?.remove();
  if (!error) return;
  const notice = document.createElement("p");
  Object.assign(notice, { id: "unrefreshed", className: "notice bad", role: "alert" });
  notice.textContent = error.message;
  element.before(notice);
}

/** Replace an element with the same one from `url`, and say whether that was done. The last call wins. */
export async function swap(id, url) {
  pending.get(id)?.abort();
  const request = new AbortController();
  pending.set(id, request);
  const old = document.getElementById(id);
  old.ariaBusy = "true";
  try {
    const part = await fetchPart(url, id, request.signal);
    old.replaceWith(part);
    history.replaceState(null, "", url);
    report(part);
    return true;
  } catch (error) {
    if (!request.signal.aborted) {
      old.ariaBusy = null;
      report(old, error);
    }
    return false;
  }
}
