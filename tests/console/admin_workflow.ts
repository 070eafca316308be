// An admin workflow in a real browser. tests/e2e/test_console.py sets up the gateways and checks the final state.
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { runInBrowser } from "./browser.js";

/** The JSON key under which pytest passes the directory for downloads. */
const outputDirectoryKey = "folder";

interface WorkflowSettings {
  url: string;
  token: string;
  partnerUrl: string;
  certificate: string;
  trust: string;
  markup: string;
  [outputDirectoryKey]: string;
}

const settings = JSON.parse(process.argv[2] ?? "") as WorkflowSettings;
const password = "a long passphrase";

const getButton = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const getLink = (page: Page, name: string) => page.getByRole("link", { name, exact: true });
const waitForText = (page: Page, text: string | RegExp) => page.getByText(text).first().waitFor();
const clickDialogButton = (page: Page, name: string) =>
  page.getByRole("dialog").getByRole("button", { name, exact: true }).click();

async function saveDownload(page: Page, label: string, name: string) {
  const [download] = await Promise.all([page.waitForEvent("download"), getButton(page, label).click()]);
  await download.saveAs(`${settings[outputDirectoryKey]}/${name}`);
}

async function signIn(page: Page, name: string) {
  await page.getByLabel("Name").fill(name);
  await page.keyboard.press("Tab");
  await page.keyboard.type(password);
  await page.keyboard.press("Enter");
}

async function createUsers(page: Page) {
  await page.goto(`${settings.url}/#/?token=${settings.token}`);
  await waitForText(page, "Nothing has been traded yet");
  assert.ok(!page.url().includes(settings.token));
  await getLink(page, "Users and tokens").click();
  for (const role of ["admin", "viewer"]) {
    await getButton(page, "Add user").click();
    await page.getByLabel("Name").fill(`the-${role}`);
    await page.getByLabel("Role").selectOption(role);
    await page.getByLabel("Password").fill(password);
    await clickDialogButton(page, "Add");
    await page.getByRole("cell", { name: `the-${role}` }).waitFor();
  }
  await getButton(page, "Sign out").click();
  await signIn(page, "nobody");
  await waitForText(page, "The name or the password is wrong");
  await signIn(page, "the-admin");
}

async function addPartnerAtWrongUrl(page: Page) {
  await getLink(page, "Partners").click();
  await getLink(page, "Add partner").click();
  await page.getByLabel("Name", { exact: true }).fill("globex");
  await page.getByLabel("AS2 ID").fill("GLOBEX ");
  await getButton(page, "Add certificate").click();
  await page
    .getByRole("group", { name: "Certificates", exact: true })
    .locator("[type=file]")
    .setInputFiles(settings.certificate);
  await page.getByLabel("Trust for TLS").setInputFiles(settings.trust);
  await getButton(page, "Clear Trust for TLS").waitFor();
  const url = page.getByLabel("URL", { exact: true });
  await url.fill("globex.example");
  await getButton(page, "Save").click();
  await url.and(page.locator("[aria-invalid=true]:focus")).waitFor();
  await url.fill(`${settings.partnerUrl}-wrong`);
  await getButton(page, "Save").click();
  await waitForText(page, "Nothing traded yet");
  await saveDownload(page, "Our details", "sheet.txt");
}

async function publishOrder(transactionID: string) {
  const fields = new URLSearchParams({ toTp: "globex", transactionID, fileName: settings.markup });
  const response = await fetch(
    `${settings.url}/v1/subjects/AX.BC.BC-ACME.EZComm.INITIATOR.REQUEST?${fields.toString()}`,
    {
      method: "POST",
      headers: { Authorization: `Bearer ${settings.token}` },
      body: `<Order><Id>${transactionID}</Id><script>document.title = "run"</script></Order>`,
    },
  );
  assert.equal(response.status, 202);
}

async function findFailure(page: Page) {
  await getLink(page, "Overview").click();
  await page.getByRole("link", { name: "3 failed and not resent" }).click();
  await page.reload();
  assert.equal(await page.getByLabel("State").inputValue(), "failed");
  await page.keyboard.press("/");
  await page.keyboard.type("po 4711");
  await page.keyboard.press("Enter");
  await getLink(page, "PO-4712").waitFor({ state: "detached" });
  await getLink(page, "PO-4711").press("Enter");
  await page
    .getByRole("region", { name: "Timeline" })
    .getByText(/attempt 1, \d+ ms: .*404/)
    .waitFor();
  await getButton(page, "Show payload").click();
  await waitForText(page, '<script>document.title = "run"</script>');
  await waitForText(page, settings.markup);
  assert.equal(await page.locator("main script, main img").count(), 0);
}

async function correctUrlAndResend(page: Page) {
  const failureUrl = page.url();
  await getLink(page, "globex").click();
  await getLink(page, "Edit").click();
  await page.getByLabel("URL", { exact: true }).fill(settings.partnerUrl);
  await getButton(page, "Save").click();
  await waitForText(page, "with 1 change.");
  await page.goto(failureUrl);
  await getButton(page, "Resend").click();
  await clickDialogButton(page, "Resend");
  await waitForText(page, "Delivered to globex");
  await saveDownload(page, "Export evidence", "evidence.tar");

  await page.goto(`${settings.url}/#/transactions?state=failed`);
  await saveDownload(page, "Export CSV", "failed.csv");
  await getButton(page, "Resend all").click();
  await clickDialogButton(page, "Resend all");
  await waitForText(page, "Resent 2 conversations.");
  await page.keyboard.press("Escape");
  await page.goto(`${settings.url}/#/partners/globex`);
  await page.locator("[data-label='Last signed with'] a").waitFor();
}

/** Nothing is sent to this partner, so its server need not exist. */
async function addAndRollBack(page: Page) {
  await page.goto(`${settings.url}/#/partners/+`);
  await page.getByLabel("Name", { exact: true }).fill("initech");
  await getButton(page, "Remove way to receive").click();
  await page.getByRole("combobox", { name: "Encrypt" }).selectOption("none");
  await page.getByRole("combobox", { name: "Transport" }).selectOption("sftp");
  const server = {
    URL: "sftp://127.0.0.1/in/",
    User: "acme",
    Password: "theirs",
    "Their host key": `SHA256:${"A".repeat(43)}`,
  };
  const sendGroup = page.getByRole("group", { name: "We send" });
  for (const [label, value] of Object.entries(server)) await sendGroup.getByLabel(label, { exact: true }).fill(value);
  await getButton(page, "Save").click();
  await waitForText(page, "sftp://127.0.0.1/in/");
  await getLink(page, "Revisions").click();
  await getButton(page, "Roll back to this").first().click();
  await clickDialogButton(page, "Roll back");
  await waitForText(page, "- partners.initech");
}

async function reviewAuditAndViewerAccess(page: Page) {
  await getLink(page, "Admin log").click();
  await waitForText(page, "View payload");
  await getButton(page, "Verify the audit").click();
  await clickDialogButton(page, "Verify");
  await waitForText(page, "The audit is intact");
  await clickDialogButton(page, "Close");
  await getButton(page, "Sign out").click();
  await signIn(page, "the-viewer");
  await waitForText(page, "This needs the role admin");
  await page.setViewportSize({ width: 360, height: 700 });
  for (const pageName of ["Overview", "Partners", "Listeners", "Revisions", "Transactions"]) {
    await getLink(page, pageName).click();
    await page.locator("main .card").first().waitFor();
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 360, `${pageName} is too wide`);
  }
  await getLink(page, "PO-4711").first().click();
  await waitForText(page, "Only an operator or admin may see it");
  assert.equal(await getButton(page, "Resend").count(), 0);
}

await runInBrowser(async (page) => {
  await createUsers(page);
  await addPartnerAtWrongUrl(page);
  for (const number of ["PO-4711", "PO-4712", "PO-4713"]) await publishOrder(number);
  await findFailure(page);
  await correctUrlAndResend(page);
  await addAndRollBack(page);
  await reviewAuditAndViewerAccess(page);
});
