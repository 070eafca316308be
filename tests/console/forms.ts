// Checks that the party editor saves exactly the entered values. tests/e2e/test_console_forms.py runs each case.
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { getButton, getDialogButton, getValue, openPage, runTestCase, waitForText } from "./scenario.js";

async function openEditor(page: Page, party = "partners/globex") {
  await openPage(page, `${party}/edit`);
  await getButton(page, "Save").waitFor();
  await expandSections(page);
}

async function expandSections(page: Page) {
  await page.evaluate("document.querySelectorAll('details').forEach((details) => (details.open = true))");
}

async function saveEditor(page: Page, expected: string | RegExp = /Saved as revision/) {
  await getButton(page, "Save").click();
  const notice = page.locator(".toasts .notice, .save-bar .notice").first();
  assert.match(await notice.innerText(), new RegExp(expected));
}

const getGroup = (page: Page, name: string) => page.getByRole("group", { name, exact: true });

await runTestCase({
  async saveScheduleEnd(page) {
    await openEditor(page);
    await getButton(page, "Add window").dblclick();
    assert.equal(await getButton(page, "Remove window").count(), 1);
    await getGroup(page, "Windows").getByLabel("To", { exact: true }).fill("17:30");
    await saveEditor(page);
  },

  async toggleEverySelector(page) {
    await openEditor(page);
    const selectors = await page.getByRole("combobox", { name: new RegExp("^(Standard|Transport|Afterwards)$") }).all();
    assert.ok(selectors.length >= 6);
    for (const selector of selectors) {
      const original = await selector.inputValue();
      const optionCount = await selector.locator("option").count();
      for (let index = 0; index < optionCount; index++) await selector.selectOption({ index });
      await selector.selectOption(original);
      await expandSections(page);
    }
    await saveEditor(page, "Nothing has changed");
  },

  async omitHiddenValues(page) {
    await openEditor(page);
    await page.getByRole("combobox", { name: "Standard" }).selectOption("EDI-EDIFACT");
    await getGroup(page, "We send").getByRole("combobox", { name: "Transport", exact: true }).selectOption("");
    await saveEditor(page);
  },

  async typeOperationNames(page) {
    await openEditor(page);
    await getButton(page, "Add operation").click();
    const name = getGroup(page, "Operations").getByLabel("Name").last();
    await name.pressSequentially("Orders/1.0/Quote");
    await getButton(page, "Save").click();
    assert.equal(await page.locator("input:invalid").count(), 1);
    await name.press("End");
    await name.pressSequentially("Ack");
    await saveEditor(page);
  },

  async editStoredPassword(page) {
    await openEditor(page);
    const password = getGroup(page, "We send").getByLabel("Password", { exact: true });
    await password.press("End");
    await password.pressSequentially(getValue("password"));
    // Typing and deleting leaves the other stored password as it was.
    const login = getGroup(page, "Login").getByLabel("Password");
    await login.press("x");
    await login.press("Backspace");
    await saveEditor(page, "with 1 change");
  },

  async removeStoredPassword(page) {
    await openEditor(page);
    await getGroup(page, "We send").getByLabel("User").fill("");
    await getGroup(page, "We send").getByRole("button", { name: "Remove the stored value" }).click();
    await saveEditor(page);
  },

  async showCertificateDates(page) {
    await openPage(page, "partners/globex");
    const text = await page.getByRole("region", { name: "Certificates" }).getByRole("table").innerText();
    assert.deepEqual(text.match(/\d{4}-\d\d-\d\d/g), [getValue("from"), getValue("until")]);
  },

  async renameParty(page) {
    await openEditor(page, getValue("party"));
    await page.getByLabel("Name", { exact: true }).fill(getValue("name"));
    await saveEditor(page);
  },

  async removePartnerWithOpenWork(page) {
    await openPage(page, "partners/globex");
    await getButton(page, "Remove").click();
    await getDialogButton(page, "Remove").click();
    await page.getByLabel("Discard the open work").check();
    await getDialogButton(page, "Remove").click();
    await waitForText(page, "Saved as revision");
  },
});
