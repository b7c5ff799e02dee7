// Every page works without this file. It keeps a page current, and adds shortcuts and the charts' tips.
"use strict";

const REFRESH_MS = 2000;

// Makes `old` look like `fresh` with the fewest changes, so that focus and scrolling stay where they are.
function update(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep") || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  for (const child of [...old.children]) if (child.id && !ids.has(child.id)) child.remove();
  const present = new Set([...old.children].map((child) => child.id));
  wanted.forEach((node, index) => {
    const there = old.childNodes[index];
    if (!there || (node.id && !present.has(node.id))) old.insertBefore(node, there ?? null);
    else update(there, node);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

const isBusy = () => document.hidden || document.querySelector(":popover-open") || !getSelection().isCollapsed;

async function refresh() {
  if (!isBusy()) {
    const offline = document.getElementById("offline");
    try {
      const answer = await fetch(location.href, { headers: { "X-Refresh": "1" } });
      const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
      offline.hidden = Boolean(fresh.getElementById("offline"));
      if (offline.hidden && !isBusy()) {
        document.title = fresh.title;
        update(document.body, fresh.body);
      }
    } catch {
      offline.hidden = false;
    }
  }
  if (document.body.hasAttribute("data-live")) setTimeout(refresh, REFRESH_MS);
}
if (document.body.hasAttribute("data-live")) setTimeout(refresh, REFRESH_MS);

// A second click on Extend would add the amount twice.
addEventListener("submit", (event) => {
  if (event.target.method === "post" && event.submitter) event.submitter.disabled = true;
});
addEventListener("pageshow", (event) => event.persisted && location.reload());

addEventListener("change", (event) => event.target.matches("select[data-submit]") && event.target.form.submit());

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
});

addEventListener("pointermove", (event) => {
  const tip = document.getElementById("tip");
  const text = event.target.closest?.("[data-tip]")?.dataset.tip;
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.max(8, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.max(8, event.clientY - tip.offsetHeight - 12)}px`;
});
