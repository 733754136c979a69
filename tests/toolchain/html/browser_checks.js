// Uses the pages as a reader would. pages_test.cc appends this to an index, and reads the log.
"use strict";

addEventListener("load", async () => {
  const log = [];
  const note = (what, value) => log.push(`${what}: ${value}`);
  const names = () => [...document.querySelectorAll("#files tbody :is(a, button)")].map((it) => it.textContent);
  const button = (text) => [...document.querySelectorAll("button")].find((it) => it.textContent === text);
  const press = (page, key) => page.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const filter = (text) => {
    document.activeElement.value = text;
    document.activeElement.dispatchEvent(new Event("input"));
  };
  try {
    note("tree", names());
    const oddLink = document.querySelector("#files a[href*='%3C']").href;
    button("lib/").click();
    note("closed", names());
    press(document, "/");
    filter("LIB pick");
    note("filtered", names());
    filter("");
    document.getElementById("flat").click();
    button("Missed lines").click();
    note("most missed", names()[0]);
    button("Lines").click();
    button("Lines").click();
    note("best covered", names()[0]);
    const background = () => getComputedStyle(document.body).backgroundColor;
    const before = background();
    document.getElementById("theme").click();
    note("theme changes", background() !== before);

    const frame = document.body.appendChild(document.createElement("iframe"));
    frame.width = 360;
    await new Promise((loaded) => Object.assign(frame, { onload: loaded, src: oddLink }));
    const page = frame.contentDocument;
    note("theme lasts", frame.contentWindow.getComputedStyle(page.body).backgroundColor === background());
    note("fits", page.documentElement.scrollWidth <= 360);
    note("images", document.images.length + page.images.length);
    note("source", page.querySelector("#L1 code").textContent);
    const stops = [..."nnnpp"].map((key) => (press(page, key), page.activeElement.id));
    page.getElementById("next").click();
    note("stops", [...stops, page.location.hash]);
  } catch (error) {
    note("error", error);
  }
  document.documentElement.textContent = log.join("\n");
});
