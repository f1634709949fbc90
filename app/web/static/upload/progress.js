// What follows the button: the file on its way, the receipt, and the training.

import { PREFIX } from "../api.js";
import { element, find, notice } from "../dom.js";
import { inPageWords } from "../page_words.js";
import { followTraining, showProgress } from "../training.js";
import { describeUpload } from "./findings.js";

const [stage, bar, receipt] = ["#stage", "#progress progress", "#receipt"].map(find);

export function showSending(isSending) {
  find("#upload").hidden = isSending;
  find("#progress").hidden = !isSending;
  stage.textContent = "Uploading";
  if (isSending) find("#progress").focus();
}

export function showSent(share) {
  if (share === 1) stage.textContent = "Checking and storing the records";
  showProgress(bar, share < 1 ? share : null);
}

/** `replaced` is the upload that it took the place of, if any. */
export async function showStored(policy, answer, replaced) {
  receipt.replaceChildren(...describeUpload(answer, replaced));
  find("#to-policy").href = `${PREFIX}/ui/policies/${policy}`;
  find("#another").href = `${PREFIX}/ui/upload?policy=${policy}`;
  find("#onward").hidden = false;
  if (answer.accepted) await reportTraining(policy);
  else stage.textContent = "No record was stored";
  bar.hidden = true;
}

async function reportTraining(policy) {
  try {
    const { training, summary, held_back } = await followTraining(policy, stage, bar);
    const hasFailed = training.state === "failed";
    stage.textContent = hasFailed ? "Training failed" : "Training has finished";
    // The summary is about the live model, which a held-back one is not.
    if (hasFailed) receipt.append(notice(inPageWords(training.error), "bad"));
    else if (held_back) receipt.append(notice(held_back, "doubt"));
    else if (summary) receipt.append(element("p", { className: "verdict" }, summary));
  } catch (problem) {
    stage.textContent = problem.message;
  }
}
