// What the theme lacks: figures that enlarge, contents that close, formulas that fit, tables that say
// when they do not, and search previews that quote the text.

document.addEventListener("click", ({ target }) => {
  if (target.matches(".bd-article img")) {
    const dialog = document.body.appendChild(document.createElement("dialog"));
    dialog.className = "enlarged";
    dialog.append(Object.assign(new Image(), { src: target.src, alt: target.alt }));
    dialog.onclick = () => dialog.close();
    dialog.onclose = () => dialog.remove();
    dialog.showModal();
  } else if (target.closest(".bd-sidebar-secondary a") && matchMedia("(max-width: 1199px)").matches) {
    document.getElementById("pst-secondary-sidebar-checkbox").checked = false;
  }
});

// MathJax cannot break a formula across lines, so one that is too wide is set smaller.
function fitFormulas() {
  const formulas = [...document.querySelectorAll("article mjx-math")];
  for (const formula of formulas) formula.style.fontSize = "";
  const room = (formula) => formula.closest("p, div").clientWidth / formula.offsetWidth;
  for (const [formula, share] of formulas.map((formula) => [formula, room(formula)])) {
    if (share > 0 && share < 1) formula.style.fontSize = `${96 * share}%`;
  }
}

// A line may break after a formula, which would leave its full stop or comma on the next one.
document.addEventListener("DOMContentLoaded", () => {
  for (const formula of document.querySelectorAll("article span.math")) {
    const mark = formula.nextSibling;
    if (!/^[.,;:?)]/.test(mark?.data ?? "")) continue;
    mark.splitText(1);
    const pair = Object.assign(document.createElement("span"), { className: "unbroken" });
    formula.replaceWith(pair);
    pair.append(formula, mark);
  }
});

function markWideTables() {
  for (const { parentElement: frame } of document.querySelectorAll("article table")) {
    frame.classList.toggle("scrolls", frame.scrollWidth > frame.clientWidth + 8);
  }
}

for (const event of ["load", "resize"]) {
  addEventListener(event, markWideTables);
  addEventListener(event, () => window.MathJax?.startup?.promise.then(() => document.fonts.ready).then(fitFormulas));
}

document.addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return;
  // Sphinx would quote the theme's toolbar, which stands first in the page's main part.
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    page.querySelectorAll(".headerlink, script, style, .run, .cell, h1").forEach((e) => e.remove());
    const part = page.getElementById(anchor?.slice(1)) ?? page.querySelector("article");
    return part.textContent.replace(/\\[()[\]]/g, "");
  };
});
