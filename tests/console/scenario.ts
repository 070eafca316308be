// Shared by the programs that hold several test cases. pytest prepares a gateway, and names the case to run.
import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import type { Revision } from "../../gateway/console/web/lib/types.js";
import { runInBrowser } from "./browser.js";

export const settings = JSON.parse(process.argv[2] ?? "") as {
  url: string;
  token: string;
  testCase: string;
  timeZone?: string;
  values: Record<string, string>;
};

export const getValue = (name: string) => settings.values[name] ?? assert.fail(`pytest passed no value ${name}`);

export async function callApi<T>(method: string, path: string, body?: object): Promise<T> {
  const response = await fetch(settings.url + path, {
    method,
    headers: { Authorization: `Bearer ${settings.token}` },
    body: body && JSON.stringify(body),
  });
  const text = await response.text();
  assert.ok(response.ok, `${method} ${path}: ${text}`);
  return JSON.parse(text) as T;
}

export const getLatestRevision = () => callApi<Revision>("GET", "/v1/revisions/latest");

export const getButton = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const getDialogButton = (page: Page, name: string) =>
  page.getByRole("dialog").getByRole("button", { name, exact: true });
export const waitForText = (page: Page, text: string | RegExp) => page.getByText(text).first().waitFor();
export const openPage = (page: Page, route: string) => page.goto(`${settings.url}/#/${route}`);

/** Runs the case that pytest named, signed in as an admin. */
export async function runTestCase(cases: Record<string, (page: Page) => Promise<void>>): Promise<void> {
  const testCase = cases[settings.testCase] ?? assert.fail(`there is no test case ${settings.testCase}`);
  await runInBrowser(async (page) => {
    await openPage(page, `?token=${settings.token}`);
    await getButton(page, "Sign out").waitFor();
    await testCase(page);
  }, settings.timeZone);
}
