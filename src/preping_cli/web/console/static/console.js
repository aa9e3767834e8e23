// Conveniences only. Every page works without them.

const REFRESH_MS = 1500;

// A browser gives the clipboard only to a secure page. Elsewhere the text is selected.
for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const source = button.previousElementSibling;
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(source);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

function closeConfirmations(except) {
  for (const open of document.querySelectorAll(".confirm[open]")) {
    if (open.contains(except)) continue;
    if (open.contains(document.activeElement)) open.querySelector("summary").focus();
    open.open = false;
  }
}

document.addEventListener("click", (event) => closeConfirmations(event.target));

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeConfirmations(null);
  const search = document.querySelector("input[type=search]");
  const isTaken = event.ctrlKey || event.metaKey || event.target.matches("input, textarea, select");
  if (event.key === "/" && search && !isTaken) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});

// A disabled button would be left out of its form, so a second press is refused here.
document.addEventListener("submit", (event) => {
  if (event.target.querySelector("[aria-busy]")) return event.preventDefault();
  const button = event.submitter;
  button?.setAttribute("aria-busy", "true");
  // The person may have stopped the request.
  setTimeout(() => button?.removeAttribute("aria-busy"), 10_000);
});

addEventListener("pageshow", () => {
  for (const button of document.querySelectorAll("[aria-busy]")) button.removeAttribute("aria-busy");
});

// Keeps what is open, and where the focus is.
function replace(old, fresh) {
  for (const { id } of old.querySelectorAll("details[open][id]")) {
    fresh.querySelector(`#${CSS.escape(id)}`)?.setAttribute("open", "");
  }
  const identify = (element) => element.getAttribute("href") ?? element.value ?? element.parentElement.id;
  const focused = old.contains(document.activeElement) ? identify(document.activeElement) : null;
  old.replaceWith(fresh);
  const controls = [...fresh.querySelectorAll("a, button, summary")];
  controls.find((each) => identify(each) === focused)?.focus({ preventScroll: true });
}

async function follow() {
  let last = "";
  for (let live; (live = document.querySelector("[data-live]")); ) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (document.hidden || !getSelection().isCollapsed) continue;
    const response = await fetch(live.dataset.live, { redirect: "manual" }).catch(() => null);
    // The session has ended, and the page leads to the sign-in.
    if (response?.type === "opaqueredirect") return location.assign(live.dataset.live);
    const text = response?.ok ? await response.text().catch(() => "") : "";
    const fresh = new DOMParser().parseFromString(text, "text/html").getElementById(live.id);
    document.getElementById("offline").hidden = Boolean(fresh);
    if (fresh && text !== last) replace(live, fresh);
    last = text;
  }
}

follow();
