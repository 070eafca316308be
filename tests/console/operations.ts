// Checks the console's counts, lists and actions. tests/e2e/test_console_operations.py runs each case.
import assert from "node:assert/strict";
import type { Locator, Page } from "playwright-core";
import { callApi, getButton, getDialogButton, getValue, openPage, runTestCase, waitForText } from "./scenario.js";

const getRows = (page: Page) => page.locator("main tbody tr");

async function countListedRows(page: Page, link: Locator): Promise<number> {
  await link.click();
  await page.getByRole("heading", { name: "Transactions", exact: true }).waitFor();
  await page.locator("main tbody, main .empty").waitFor();
  const rowCount = await getRows(page).count();
  await page.goBack();
  return rowCount;
}

async function confirmAction(page: Page, label: string, verb = label) {
  await getButton(page, label).click();
  await getDialogButton(page, verb).dblclick();
}

await runTestCase({
  async compareCountsWithLists(page) {
    for (const [label, expected] of Object.entries(JSON.parse(getValue("tiles")) as Record<string, number>)) {
      const tile = page.locator(".tile", { hasText: label });
      assert.equal(await tile.locator("b").innerText(), String(expected), label);
      assert.equal(await countListedRows(page, tile), expected, label);
    }
    const failedCount = Number(getValue("failedCount"));
    const finding = page.getByRole("link", { name: `${failedCount} failed and not resent` });
    assert.equal(await countListedRows(page, finding), failedCount);
    const bar = page.locator(".chart g:has(rect.failed:not([height='0']))").last();
    await bar.hover();
    const barCount = Number(await page.locator(".key.failed b").innerText());
    assert.equal(await countListedRows(page, bar), barCount);
  },

  async showAcknowledgmentAsOutbound(page) {
    await openPage(page, "transactions?partner=x12");
    const row = getRows(page).filter({ hasText: "Our acknowledgment" });
    assert.match(await row.innerText(), /Outbound/);
    await row.getByRole("link").click();
    await waitForText(page, "Outbound to x12");
    await getButton(page, "Show payload").first().click();
    assert.match(await page.locator(".document").innerText(), /ST\*997/);
  },

  async searchByNumber(page) {
    await page.getByRole("searchbox").fill("4711");
    await page.keyboard.press("Enter");
    await waitForText(page, "Matching “4711”");
    await page.locator("main tbody, main .empty").waitFor();
    assert.deepEqual(await getRows(page).getByRole("link").allInnerTexts(), JSON.parse(getValue("expected")));
  },

  async showPayloads(page) {
    for (const [id, expected] of JSON.parse(getValue("payloads")) as [string, string][]) {
      await openPage(page, `transactions/${id}`);
      await waitForText(page, id);
      await getButton(page, "Show payload").click();
      assert.equal(await page.locator(".document").innerText(), expected);
    }
  },

  async doubleClickReplay(page) {
    await openPage(page, `listeners/${getValue("listener")}`);
    await getButton(page, "Replay").first().hover();
    const rowCount = await getRows(page).count();
    // The next row has moved under the pointer by the time of the second click.
    for (const clickCount of [1, 2]) {
      await page.mouse.down({ clickCount });
      await page.mouse.up({ clickCount });
      await getRows(page)
        .nth(rowCount - 1)
        .waitFor({ state: "detached" });
    }
    await page.locator("[aria-busy=true]").waitFor({ state: "detached" });
  },

  async giveUpBacklog(page) {
    await openPage(page, `listeners/${getValue("listener")}`);
    await confirmAction(page, "Give up backlog", "Give it up");
    assert.match(await page.locator(".toasts .notice").innerText(), /Gave up 1 message\./);
    await confirmAction(page, "Discard parked", "Discard them");
    await waitForText(page, "Discarded 3 messages.");
  },

  async doubleClickResend(page) {
    await openPage(page, `transactions/${getValue("conversation")}`);
    await confirmAction(page, "Resend");
    await waitForText(page, "This is the new conversation");
  },

  async cancelBatch(page) {
    await openPage(page, "transactions?partner=batched&state=open");
    await getRows(page).nth(3).waitFor();
    await confirmAction(page, "Cancel all");
    assert.equal(await page.getByRole("dialog").locator(".notice").innerText(), "Cancelled 4 conversations.");
  },

  async rollBackFromSecondPage(page) {
    await openPage(page, "revisions");
    await page.getByRole("link", { name: "Older" }).click();
    await page.getByRole("region", { name: "Revision 1", exact: true }).waitFor();
    await callApi("PUT", "/v1/trading", { partners: { concurrent: {} } });
    await getButton(page, "Roll back to this").last().click();
    await getDialogButton(page, "Roll back").click();
    assert.match(await page.locator(".notice").first().innerText(), /has since stored/);
    await page.reload();
    await getButton(page, "Roll back to this").last().click();
    await getDialogButton(page, "Roll back").click();
    await waitForText(page, "- partners.concurrent");
  },

  async resumeRestoredGateway(page) {
    await openPage(page, "listeners");
    await confirmAction(page, "Resume");
    await page.getByText("restored from a backup").waitFor({ state: "detached" });
  },
});
