// The upload page: choose a file, say what its columns are, and send it.

import { element, find, notice } from "../dom.js";
import { percent } from "../figures.js";
import * as columns from "./columns.js";
import { describeDryRun, describeProblem } from "./findings.js";
import { clearLayout, layoutChoices, offerSheets, showLayout } from "./layout.js";
import { clearOptions, isAgreed, options, setOption, showPolicy } from "./options.js";
import { showSending, showSent, showStored } from "./progress.js";
import { dryRun, existingPolicy, previewOf, store } from "./requests.js";

const [form, fileInput, policyInput, findings] = ["#upload", "#file", "#policy", "#findings"].map(find);
let file;
let shown; // the preview that the controls were made from, and what it was made from itself
let newest; // an answer to an older check may arrive after it
let checksUnderWay = 0;
let retryKey; // kept until something changes, so that sending again after a lost answer stores the file once

function showWaiting(text) {
  findings.replaceChildren(element("p", { className: "hint" }, text));
}

/** Brings the controls and the findings up to date with the file and the user's choices. */
async function check() {
  const turn = (newest = {});
  if (!file || !policyInput.reportValidity()) return;
  const [name, layout] = [policyInput.value, JSON.stringify(layoutChoices())];
  const { decimal, sheet, rename, replaces } = options();
  findings.ariaBusy = String(++checksUnderWay > 0);
  try {
    const policy = await existingPolicy(name);
    if (turn !== newest) return;
    showPolicy(policy);
    const memory = JSON.stringify(policy?.settings.columns);
    const hasOtherColumns = shown?.layout !== layout || shown.memory !== memory;
    let preview = shown?.preview;
    // A workbook's excerpt spells its numbers with the decimal mark.
    if (hasOtherColumns || (preview.excerpt && shown.decimal !== decimal)) {
      const onProgress = (share) => turn === newest && showWaiting(`Reading the file: ${percent(share)} is sent.`);
      preview = await previewOf(name, file, { ...layoutChoices(), decimal }, onProgress);
      if (turn !== newest) return;
    }
    if (hasOtherColumns) {
      showLayout(preview);
      columns.showColumns(preview.columns, policy?.settings.columns);
    }
    shown = { name, layout, memory, decimal, preview };
    find("#submit").hidden = false;
    columns.warnOfForgottenColumns();

    const chosen = { decimal, sheet, rename, replaces, ...columns.columnParameters() };
    const answer = columns.unchosenPicker() ? null : await dryRun(name, file, preview, chosen);
    if (turn !== newest) return;
    columns.showReadings(answer ?? {});
    findings.replaceChildren(...describeDryRun(answer ?? { warnings: preview.warnings, errors: [], rejected: 0 }, !preview.excerpt));
  } catch (problem) {
    if (turn !== newest) return;
    offerSheets(problem.members?.sheets);
    showProblem("The file cannot be read yet", problem, check);
  } finally {
    findings.ariaBusy = String(--checksUnderWay > 0);
  }
}

function showProblem(title, problem, tryAgain) {
  const cure = (option, value) => {
    setOption(option, value);
    retryKey = null;
    tryAgain();
  };
  const forgetChoices = () => {
    shown = retryKey = null;
    check();
  };
  findings.replaceChildren(describeProblem(title, problem, cure, forgetChoices));
}

/** "Spring Mail.csv.gz" suggests spring-mail. */
function nameFor({ name }) {
  const words = name.split(".")[0].toLowerCase().match(/[a-z0-9]+/g) ?? ["default"];
  return words.join("-").slice(0, 64);
}

function takeFile() {
  [file] = fileInput.files;
  clearOptions();
  clearLayout();
  find("#columns").hidden = find("#submit").hidden = true;
  shown = newest = retryKey = null;
  if (!file) return findings.replaceChildren();
  showWaiting("Reading the file…");
  policyInput.value ||= nameFor(file);
  check();
}

/** Another sheet, header or policy may have other columns, which the user has to see before anything is stored. */
async function hasSeenColumns() {
  const seen = shown;
  const isCurrent = () => shown?.name === policyInput.value && shown.layout === JSON.stringify(layoutChoices());
  if (!isCurrent()) await check();
  return isCurrent() && shown.preview === seen?.preview;
}

async function upload() {
  if (!(await hasSeenColumns())) return;
  const unchosen = columns.unchosenPicker();
  if (unchosen) {
    newest = null; // a check that is still on its way must not wipe this
    findings.replaceChildren(notice(`Choose the column that holds the ${unchosen.dataset.role}.`, "bad"));
    return unchosen.focus();
  }
  if (!(await isAgreed())) return;
  newest = null;
  retryKey ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
  const [name, parameters] = [policyInput.value, { ...options(), ...columns.columnParameters() }];
  showSending(true);
  try {
    await showStored(name, await store(name, file, parameters, retryKey, showSent), parameters.replaces);
  } catch (problem) {
    showSending(false);
    showProblem("The upload did not go through", problem, upload);
    findings.focus();
  }
}

form.addEventListener("change", (event) => {
  if (findings.contains(event.target)) return; // it answers a question, which another check would wipe
  retryKey = null;
  if (event.target === fileInput) return takeFile();
  if (event.target === policyInput) clearOptions();
  check();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  upload();
});

// The whole page takes the file, because a browser would open one that is dropped beside the target.
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  find("#drop").classList.add("ready");
});
document.addEventListener("dragleave", () => find("#drop").classList.remove("ready"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  find("#drop").classList.remove("ready");
  if (!event.dataTransfer.files.length || form.hidden) return;
  fileInput.files = event.dataTransfer.files;
  takeFile();
});

// On a slow connection a file may be chosen before this script has come.
if (fileInput.files.length) takeFile();
