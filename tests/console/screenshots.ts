// Takes light, dark and narrow screenshots of every page. Arguments: the link that `waybill demo` prints, and the
// output directory.
import { runInBrowser } from "./browser.js";

const [link = "", outputDirectory = "."] = process.argv.slice(2);
const variants = [
  ["light", 1360],
  ["dark", 1360],
  ["light", 390],
] as const;

await runInBrowser(async (page) => {
  const takeScreenshots = async (name: string) => {
    await page.waitForTimeout(700);
    for (const [colorScheme, width] of variants) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 860 });
      const height = await page.evaluate<number>("document.documentElement.scrollHeight");
      await page.setViewportSize({ width, height });
      await page.screenshot({ path: `${outputDirectory}/${name}-${colorScheme}-${width}.png` });
    }
  };
  const { origin } = new URL(link);
  await page.goto(origin);
  await takeScreenshots("sign-in");
  await page.goto("about:blank");
  await page.goto(link);
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  for (const route of [
    "overview?period=1h",
    "transactions",
    "partners",
    "partners/globex",
    "partners/globex/edit",
    "partners/+",
    "hosts/acme",
    "listeners",
    "listeners/erp",
    "revisions",
    "access",
    "log",
  ]) {
    await page.goto(`${origin}/#/${route}`);
    await takeScreenshots(route.replace(/\W/g, "_"));
  }
  for (const id of ["PO-4711", "ASN-4711", "PO-4500018"]) {
    await page.goto(`${origin}/#/transactions?transactionID=${id}`);
    await page.getByRole("link", { name: id }).last().click();
    await page.getByRole("button", { name: "Show payload" }).click();
    await takeScreenshots(id);
  }
  await page.goto(`${origin}/#/partners/initech`);
  await page.getByRole("button", { name: "Test" }).click();
  await page.getByRole("button", { name: "Run the test" }).click();
  await takeScreenshots("dialog");
});
