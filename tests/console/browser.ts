import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, type Page } from "playwright-core";

function findChromium(): string {
  for (const directory of (process.env.PATH ?? "").split(delimiter)) {
    try {
      accessSync(join(directory, "chromium"), constants.X_OK);
      return join(directory, "chromium");
    } catch {
      continue;
    }
  }
  throw new Error("there is no chromium on PATH");
}

/** Runs `testBody` in a new browser. Throws on a script error or a content security policy violation. */
export async function runInBrowser(testBody: (page: Page) => Promise<void>, timezoneId?: string): Promise<void> {
  const browser = await chromium.launch({
    executablePath: findChromium(),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
  const page = await browser.newPage({ viewport: { width: 1360, height: 860 }, locale: "en-GB", timezoneId });
  page.setDefaultTimeout(60_000);
  const pageErrors: string[] = [];
  page.on("pageerror", (error) => pageErrors.push(error.message));
  page.on("console", (message) => {
    if (message.type() === "error" && !message.text().startsWith("Failed to load resource"))
      pageErrors.push(message.text());
  });
  try {
    await testBody(page);
    if (pageErrors.length > 0) throw new Error("the page reported errors");
  } catch (error) {
    console.error(page.url(), pageErrors, await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
  }
}
