// Forms are posted in the background, so that a mistake or an ended session loses nothing typed.

const HEADERS = { "Ground-Form": "1" };

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

/** Show a message below a form's field, or else at its top. `shown` is what somebody else saved. */
function refuse(form, { message, field, shown, signIn }) {
  const notice = document.createElement("p");
  Object.assign(notice, { id: "refusal", className: "notice bad", role: "alert" });
  notice.append(Object.assign(document.createElement("span"), { textContent: `${message} ` }));
  if (signIn) {
    const link = { href: signIn, target: "_blank", textContent: "Sign in" };
    notice.firstChild.append(Object.assign(document.createElement("a"), link));
  }
  const typed = [...form.querySelectorAll("textarea, select, input:not([type=hidden])")];
  const control = typed.find((one) => one.name === field) ?? (typed.length === 1 && typed[0]);
  if (control) {
    (control.closest("label") ?? control).after(notice);
    control.setAttribute("aria-describedby", notice.id);
    control.ariaInvalid = "true";
    control.focus();
  } else {
    form.prepend(notice);
    notice.scrollIntoView({ block: "nearest" });
  }
  if (shown !== undefined) form.elements[`shown_${field}`].value = shown;
}

function showPage(html) {
  const page = parse(html);
  document.querySelector("main").replaceWith(page.querySelector("main"));
  document.title = page.title;
  scrollTo(0, 0);
}

/** A session that began in another tab has another key. */
async function renewKey(form) {
  const page = parse(await (await fetch("/")).text());
  form.elements.form_key.value = page.querySelector("[name=form_key]").value;
}

/** Returns whether the browser is leaving the page. */
async function post(form, submitter) {
  if (form.dataset.signedOut) await renewKey(form);
  const body = new FormData(form, submitter);
  const url = form.getAttribute("action") ?? location.href;
  const reply = await fetch(url, { method: "POST", body, headers: HEADERS });
  const type = reply.headers.get("Content-Type") ?? "";
  if (reply.status === 204) {
    location.assign(reply.headers.get("Location"));
    return true;
  }
  if (type.includes("json")) {
    const refusal = await reply.json();
    if (refusal.signIn) form.dataset.signedOut = "true";
    refuse(form, refusal);
  } else {
    const html = await reply.text();
    if (!parse(html).getElementById("main")) throw new Error("A proxy answered.");
    // A result that the server does not keep is kept with this entry of the history.
    if ("kept" in form.dataset) history.pushState({ html }, "", url);
    showPage(html);
  }
  return false;
}

addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post" || "foreground" in form.dataset) return;
  event.preventDefault();
  if (form.ariaBusy) return; // a double click
  form.ariaBusy = "true";
  document.getElementById("refusal")?.remove();
  for (const control of form.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
  const unreachable = () => refuse(form, { message: "The server cannot be reached. Try again." });
  if (await post(form, event.submitter).catch(unreachable)) return;
  form.ariaBusy = null;
  form.dispatchEvent(new Event("answered"));
});

addEventListener("popstate", () => {
  if (history.state?.html || document.getElementById("kept")) location.reload();
});
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[aria-busy]")) form.ariaBusy = null;
});
if (history.state?.html) showPage(history.state.html);
