// Keeps the parts marked `data-live` up to date, and says so when it cannot.
const PAUSE = 2000, TIMEOUT = 8000;  // milliseconds
const lost = document.getElementById("lost");
let heard = new Date();

// Changes only what differs, so that focus, open folds and a press under way all last.
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeName !== fresh.nodeName) return shown.replaceWith(fresh);
  if (!(shown instanceof Element)) return void (shown.nodeValue = fresh.nodeValue);
  // A button must not come to mean another sensor or note while somebody reaches for it.
  if (shown.matches("form")) return shown.replaceWith(fresh);
  for (const name of shown.getAttributeNames())
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of fresh.attributes)
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  const before = [...shown.childNodes], after = [...fresh.childNodes];
  before.slice(after.length).forEach(node => node.remove());
  after.forEach((node, at) => before[at] ? update(before[at], node) : shown.append(node));
}

async function fetchParts() {
  // A URL that holds a password cannot be fetched; the browser remembers the password anyway.
  const url = location.origin + location.pathname + location.search;
  const options = { headers: { "X-Parts": "1" }, signal: AbortSignal.timeout(TIMEOUT) };
  const answer = await fetch(url, options), text = await answer.text();
  if (!answer.ok) throw new Error(text.slice(0, 300), { cause: "refused" });
  return new DOMParser().parseFromString(text, "text/html");
}

async function refresh() {
  try {
    const fresh = await fetchParts();
    for (const part of document.querySelectorAll("[data-live]"))
      update(part, fresh.getElementById(part.id));
    // A `watch` that has been restarted has another token.
    const token = fresh.querySelector("[name=token]");
    if (token) for (const field of document.getElementsByName("token")) field.value = token.value;
    document.title = fresh.title;
    heard = new Date();
    lost.hidden = true;
  } catch (error) {
    const why = error.cause === "refused" ? error.message : "It may have stopped, or the network is down.";
    lost.textContent = `watch has not answered since ${heard.toLocaleString()}, so this page is out of date. ${why}`;
    document.title = "watch does not answer";
    lost.hidden = false;
  }
  setTimeout(refresh, PAUSE);
}

document.addEventListener("submit", event => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
if (document.querySelector("[data-live]")) setTimeout(refresh, PAUSE);
