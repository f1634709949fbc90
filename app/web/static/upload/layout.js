// Where in the file its table is: the sheet, and the row of the header.

import { element, find } from "../dom.js";

const TELLING_NAMES = 8; // enough to tell one row from the others, and few enough for an address

const [sheet, header] = ["#sheet", "#header"].map(find);
let topRows = [];
let names; // of the row that the user chose

const filled = (cells) => cells.filter((cell) => cell.trim());

/** The parameters of a preview. */
export function layoutChoices() {
  return { sheet: sheet.value || undefined, header: names };
}

/** Only the first look at a workbook lists its other sheets. */
export function offerSheets(others = []) {
  if (sheet.length || !others.length) return;
  sheet.replaceChildren(new Option("The first with data", ""), ...others.map((name) => new Option(name, name)));
  find("#sheet-field").hidden = false;
}

export function showLayout(preview) {
  offerSheets(preview.other_sheets);
  if (!names) topRows = preview.top_rows; // below another header, a sheet has other rows at its top
  header.replaceChildren(...topRows.map((cells) => new Option(filled(cells).join(" · ").slice(0, 120))));
  header.selectedIndex = topRows.findIndex((cells) => filled(cells).join() === filled(preview.header).join());
  find("#header-field").hidden = topRows.length < 2;

  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, { title: cell }, cell)));
  find("#first-rows thead").replaceChildren(line("th", preview.header));
  find("#first-rows tbody").replaceChildren(...preview.rows.map((cells) => line("td", cells)));
  find("#first-rows").hidden = !preview.header.length;
}

export function clearLayout() {
  names = undefined;
  sheet.replaceChildren();
  find("#sheet-field").hidden = find("#first-rows").hidden = true;
}

sheet.addEventListener("change", () => (names = undefined));
header.addEventListener("change", () => (names = filled(topRows[header.selectedIndex]).slice(0, TELLING_NAMES)));
