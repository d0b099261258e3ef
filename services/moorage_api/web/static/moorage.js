// The server renders every page. This keeps one current, follows output, and adds dialogs and shortcuts.

const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
const main = $("main");

// ---- Times, in the reader's zone

function span(seconds) {
  const units = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];
  const first = units.findIndex(([, size]) => seconds >= size || size === 1);
  return units.slice(first, first + 2).map(([unit, size], at) => {
    const count = Math.floor((at ? seconds % units[first][1] : seconds) / size);
    return count || !at ? count + unit : "";
  });
}

const fullTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

function tellTimes(within) {
  for (const time of $$("time[data-form]", within)) {
    const moment = new Date(time.dateTime);
    const seconds = Math.max(0, (Date.now() - moment) / 1000);
    const ahead = (moment - Date.now()) / 1000;
    const words = {
      ago: () => `${span(seconds)[0]} ago`,
      since: () => span(seconds).join(""),
      due: () => (ahead >= 1 ? `in ${span(ahead).join("")}` : "any moment"),
      full: () => fullTime.format(moment),
    }[time.dataset.form]();
    if (time.firstChild.data !== words) time.firstChild.data = words;
    time.title ||= fullTime.format(moment);
  }
}

// ---- Changing the page in place, so that focus, selection, scrolling and typed text survive

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("data-own")) {
    old.toggleAttribute("data-over", fresh.hasAttribute("data-over"));
    return;
  }
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const idOf = (node) => node.getAttribute?.("id");
  const wanted = new Map([...fresh.children].filter(idOf).map((child) => [idOf(child), child]));
  // While rows are ticked, none comes, goes or moves.
  if (old.hasAttribute("data-rows") && $(":checked", old)) {
    for (const row of old.children) if (wanted.has(row.id)) morph(row, wanted.get(row.id));
    return;
  }
  const known = new Map();
  for (const child of [...old.children].filter(idOf)) {
    if (wanted.get(idOf(child))?.nodeName === child.nodeName) known.set(idOf(child), child);
    else child.remove();
  }
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const isAlike = next?.nodeName === child.nodeName && !idOf(next) && !idOf(child);
    const match = known.get(idOf(child)) ?? (isAlike ? next : null);
    if (!match) {
      old.insertBefore(child, next);
      continue;
    }
    // Moving a node would cost it its focus, so what lies before it goes instead.
    while (next !== match && !idOf(next)) next = dropped(next);
    if (next === match) next = next.nextSibling;
    else old.insertBefore(match, next);
    morph(match, child);
  }
  while (next) next = dropped(next);
}

// Returns the node that followed it.
function dropped(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}

function show(fresh) {
  const focused = document.activeElement;
  tellTimes(fresh);
  morphChildren(main, fresh);
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  settle();
}

function settle() {
  countTicks();
  for (const pane of $$("[data-follow]")) pane.following ??= follow(pane);
}

// ---- Asking the server again and again

// A browser opens six connections to a host, for all its tabs together. Only three may wait for news.
async function withTurn(ask) {
  for (const name of navigator.locks ? ["a", "b", "c"] : []) {
    const answer = await navigator.locks.request(`moorage-${name}`, { ifAvailable: true }, (lock) => lock && ask(true));
    if (answer) return answer;
  }
  await pause(300);
  return ask(false);
}

let attention = new AbortController();

function interrupt() {
  attention.abort();
  attention = new AbortController();
}

async function poll(request) {
  while (document.hidden) await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
  const { signal } = attention;
  try {
    return await withTurn(async (mayHold) => {
      const { url, headers } = request(mayHold);
      const response = await fetch(url, { headers, signal, cache: "no-store" });
      return { response, body: await response.arrayBuffer(), signal };
    });
  } catch {
    return { signal };
  }
}

function report(trouble) {
  $("#pulse").textContent = trouble ? "Offline" : main.dataset.shown && "Live";
  $("#pulse").className = `pulse ${trouble ? "failed" : "ready"}`;
  $("#offline").textContent = trouble && `${trouble} What you see may be out of date.`;
  $("#offline").hidden = !trouble;
}

async function keepCurrent() {
  report("");
  for (let failures = 0; ; ) {
    if (!main.dataset.shown || document.body.classList.contains("loading")) {
      await pause(100);
      continue;
    }
    const { response, body, signal } = await poll((mayHold) => ({
      url: location.href,
      headers: { "Moorage-Shown": main.dataset.shown, ...(mayHold && !failures && { "Moorage-Hold": "yes" }) },
    }));
    if (signal.aborted) continue;
    if (response?.status === 401) return leave();
    if (!response?.ok) {
      // One failure may only be a change of rights, or a copy of the api that is stopping.
      if (failures++) report(response?.status === 503 ? new TextDecoder().decode(body) : "Moorage does not answer.");
      await pause(Math.min(200 * 2 ** failures, 5000));
      continue;
    }
    failures = 0;
    report("");
    if (response.status === 200) {
      main.dataset.shown = response.headers.get("Moorage-Shown");
      document.title = `${decodeURIComponent(response.headers.get("Moorage-Title"))} · Moorage`;
      const parsed = document.createElement("template");
      parsed.innerHTML = new TextDecoder().decode(body);
      show(parsed.content);
    }
  }
}

// ---- The end of a login

// The sign-in page speaks here. The other tabs then ask the server, without waiting for their next refresh.
const tabs = new BroadcastChannel("moorage-login");

function leave() {
  main.replaceChildren();
  location.replace(`/sign-in?${new URLSearchParams({ next: viewInUrl(), ended: "yes" })}`);
}

async function checkLogin() {
  const response = await fetch("/signed-in", { headers: { "Moorage-Shown": "" } }).catch(() => null);
  if (response?.status === 401) leave();
}

// ---- Output

const KEPT_CHARACTERS = 400_000;

function append(pane, text) {
  const isAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 30;
  const kept = pane.firstChild ?? pane.appendChild(new Text());
  const lineStart = kept.data.lastIndexOf("\n") + 1;
  // As on a terminal: colour codes take no room, and a carriage return begins its line again.
  const tail = (kept.data.slice(lineStart) + text)
    .replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, "")
    .split("\n")
    .map((line) => line.slice(line.replace(/\r$/, "").lastIndexOf("\r") + 1))
    .join("\n");
  kept.replaceData(lineStart, kept.length, tail);
  if (kept.length > KEPT_CHARACTERS) {
    kept.deleteData(0, kept.length - KEPT_CHARACTERS);
    pane.dataset.cut = "";
  }
  if (isAtEnd) pane.scrollTop = pane.scrollHeight;
}

async function follow(pane) {
  const decoder = new TextDecoder();
  const note = (words) => (words ? (pane.dataset.note = words) : delete pane.dataset.note);
  for (let offset = 0, isFirst = true; pane.isConnected; isFirst = false) {
    const wasOver = "over" in pane.dataset;
    const { response, body, signal } = await poll((mayHold) => ({
      url: `${pane.dataset.follow}&offset=${offset}${mayHold && !isFirst ? "&hold=yes" : ""}`,
      headers: { "Moorage-Shown": "" },
    }));
    if (signal.aborted) continue;
    if (!response?.ok) {
      note(response ? new TextDecoder().decode(body) : "Moorage does not answer.");
      await pause(3000);
      continue;
    }
    const start = Number(response.headers.get("Moorage-Offset"));
    if (start > offset) {
      pane.replaceChildren();
      pane.dataset.cut = "";
    }
    offset = start + body.byteLength;
    append(pane, decoder.decode(body, { stream: true }));
    const ended = response.headers.get("Moorage-Ended");
    if (ended === "complete") return note(offset ? "" : "It wrote nothing here.");
    if (ended && wasOver) return note("Its executor does not have this output, or no longer.");
    note(offset ? "" : "Nothing has been written yet.");
    await pause(ended ? 1000 : 200);
  }
}

// ---- Another view of the same page, without loading it anew

async function load(url, options) {
  document.body.classList.add("loading");
  try {
    const response = await fetch(url, options);
    if (response.redirected) return void location.assign(response.url);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return $("main", page) ? page : void toast(page.body.textContent);
  } catch (error) {
    if (error.name !== "AbortError") toast("Moorage does not answer. Try again.");
  } finally {
    if (!options?.signal?.aborted) document.body.classList.remove("loading");
  }
}

const viewInUrl = () => location.pathname + location.search;
let shownView = viewInUrl();
let swapping = new AbortController();

async function swap(url, { isTyped = false } = {}) {
  swapping.abort();
  swapping = new AbortController();
  interrupt();
  const page = await load(url, { signal: swapping.signal });
  if (!page) return;
  // A filter that is refused must stay there, to be put right.
  if ($(".problem", page)) return void toast($(".problem h1 + p", page).textContent);
  history[isTyped && history.state?.isTyped ? "replaceState" : "pushState"]({ isTyped }, "", url);
  shownView = viewInUrl();
  toast("");
  main.dataset.shown = $("main", page).dataset.shown;
  untick();
  show($("main", page));
  for (const field of $$(".filters :is(input, select)").filter((one) => one !== document.activeElement)) {
    if (field.type === "checkbox") field.checked = field.defaultChecked;
    else field.value = field.options ? ($("[selected]", field)?.value ?? "") : field.defaultValue;
  }
  interrupt();
}

function urlOf(form, button) {
  const fields = [...new FormData(form, button)].filter(([name, value]) => value || form.elements[name].type === "hidden");
  return form.getAttribute("action") + (fields.length ? `?${new URLSearchParams(fields)}` : "");
}

// ---- Ticked rows, questions and their outcome

function countTicks() {
  if (!$("#ticked")) return;
  const [boxes, ticked] = [$$("[name=job]"), $$("[name=job]:checked").length];
  const isAll = $("#all").checked;
  $("#ticked").textContent = isAll ? "Every page is chosen" : ticked ? `${ticked} ticked` : "Tick rows to change them";
  Object.assign($("#tick-page"), { checked: ticked && ticked === boxes.length, indeterminate: ticked && ticked < boxes.length });
  for (const button of $$(".bulk button")) button.disabled = !(ticked || isAll);
}

function untick() {
  for (const box of $$("#rows :checked")) box.checked = false;
  countTicks();
}

// After rows were held still, the page differs from every version that the server knows.
function catchUp() {
  main.dataset.shown &&= `${main.dataset.shown.split(".")[0]}.`;
  interrupt();
}

let toasting;

function toast(words) {
  $("#toast").textContent = words;
  clearTimeout(toasting);
  toasting = setTimeout(() => $("#toast").replaceChildren(), 8000);
}

async function ask(url, options) {
  const [dialog, page] = [$("#dialog"), await load(url, options)];
  if (!page) return;
  if ($("#done", page)) {
    dialog.close();
    toast($("#done", page).textContent);
    untick();
    // The button that asked may be disabled by now, or about to go.
    ($("#tick-page") ?? main).focus({ preventScroll: true });
    return catchUp();
  }
  dialog.replaceChildren(...$("main", page).children);
  if (!dialog.open) dialog.showModal();
  ($("[autofocus]", dialog) ?? $("[data-close]", dialog)).focus();
  $("[autofocus]", dialog)?.select();
}

// ---- Events

function onSubmit(event) {
  const form = event.target;
  if (form.matches("[data-swap]")) swap(urlOf(form));
  else if (form.matches("[data-ask]")) ask(urlOf(form, event.submitter));
  else if (form.matches("#dialog form")) ask(form.getAttribute("action"), { method: "POST", body: new URLSearchParams(new FormData(form)) });
  else return;
  event.preventDefault();
}

function onClick(event) {
  const target = event.target.closest("a, button");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (target.matches("a[data-swap]")) {
    event.preventDefault();
    swap(target.href);
  } else if (target.matches("dialog [data-close]")) {
    event.preventDefault();
    $("#dialog").close();
  } else if (target.matches("#help")) {
    $("#shortcuts").showModal();
  } else if (target.matches("#theme")) {
    const root = document.documentElement;
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = isDark ? "light" : "dark";
    document.cookie = `moorage-theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
  } else if (target.matches("a[href^='/']:not([download])")) {
    document.body.classList.add("leaving");
  }
}

let typing;

function onInput({ target }) {
  if (target.id === "tick-page") for (const box of $$("[name=job]")) box.checked = target.checked;
  if (target.closest("#rows")) {
    countTicks();
    if (!$("[name=job]:checked")) catchUp();
  }
  const form = target.closest("form[data-swap]");
  const isTyped = target.matches("input:not([type=checkbox])");
  if (!form || (isTyped && "deliberate" in form.dataset)) return;
  clearTimeout(typing);
  typing = setTimeout(() => swap(urlOf(form), { isTyped }), isTyped ? 250 : 0);
}

let isGoing = false;

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]")) return;
  if (target.matches("input:not([type=checkbox]), select")) return key === "Escape" && !target.value && target.blur();
  const [wasGoing, row] = [isGoing, target.closest("tbody tr")];
  isGoing = key === "g" && !wasGoing;
  if (wasGoing) $$("[data-go]").find((link) => link.dataset.go === key)?.click();
  else if (key === "/") $("#search") ? ($("#search").focus(), $("#search").select()) : location.assign("/jobs#search");
  else if (key === "?") $("#shortcuts").showModal();
  else if (key === "x" && row) $("[name=job]", row)?.click();
  else if (key === "j" || key === "k") {
    const rows = $$("tbody tr").filter((one) => $("a", one));
    const next = rows[row ? rows.indexOf(row) + (key === "j" ? 1 : -1) : 0];
    if (next) $("a", next).focus();
  } else return;
  event.preventDefault();
}

if ($("#pulse")) {
  document.addEventListener("submit", onSubmit);
  document.addEventListener("click", onClick);
  document.addEventListener("input", onInput);
  document.addEventListener("keydown", onKey);
  document.addEventListener("visibilitychange", () => document.hidden && interrupt());
  addEventListener("popstate", () => viewInUrl() === shownView || location.reload());
  addEventListener("pageshow", () => document.body.classList.remove("leaving"));
  tellTimes(main);
  setInterval(() => document.hidden || tellTimes(main), 1000);
  const step = $(".graph [aria-current] .box");
  if (step) $(".graph").scrollTo(step.getBBox().x - $(".graph").clientWidth / 2 + 96, step.getBBox().y - 200);
  settle();
  keepCurrent();
  tabs.addEventListener("message", checkLogin);
  setInterval(() => document.hidden || main.dataset.shown || checkLogin(), 20_000);
} else {
  tabs.postMessage("");
}
