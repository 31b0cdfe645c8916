// These need `baccarat serve --rehearsal`. Each test has a new browser profile, and so a new guest.

import { expect, test } from "@playwright/test";

const WANTED = [
  { outcome: "tie", table: "punto-banco", shown: /^tie$/ },
  { outcome: "natural", table: "punto-banco", shown: /wins: natural$/ },
  { outcome: "three_faces", table: "three-card", shown: /wins: three faces$/ },
];

for (const { outcome, table, shown } of WANTED) {
  test(`the first deal is ${outcome}, and verifies`, async ({ page }) => {
    await page.goto(`/?table=${table}&outcome=${outcome}`);
    await page.getByRole("button", { name: "banker" }).click();
    await page.getByRole("button", { name: "Deal" }).click();
    await expect(page.getByRole("status").getByRole("heading")).toHaveText(shown);
    await expect(page.getByRole("status")).toContainText("Verified · Rehearsal");
    await expect(page.getByRole("listitem")).toHaveCount(1);
  });
}

test("a stake stops at the limit, is paid, and can be bet again after a reload", async ({ page }) => {
  await page.goto("/?outcome=banker");
  await page.getByLabel("Chip").selectOption("1000");
  await page.getByRole("button", { name: "banker" }).dblclick();
  await expect(page.getByRole("alert")).toHaveText("Banker takes at most 1,000.");
  await page.getByRole("button", { name: "Deal" }).click();
  await expect(page.getByText("Balance")).toHaveText("Balance 10,950");
  await page.reload();
  await page.getByRole("button", { name: "Rebet" }).click();
  await expect(page.getByRole("button", { name: "banker" })).toHaveText("Banker 1,000");
});

test("a side bet is paid by its line", async ({ page }) => {
  await page.goto("/?table=side-bets&outcome=banker_six.three_cards");
  await page.getByRole("button", { name: "Banker six" }).click();
  await page.getByRole("button", { name: "Deal" }).click();
  await expect(page.getByRole("status")).toContainText("Net 400 · Verified");
});

test("after a network cut the chips stay locked, and a cancelled bet never plays", async ({ page }) => {
  const button = (name: string) => page.getByRole("button", { name });
  await page.clock.install();
  await page.goto("/?outcome=player");
  await page.getByLabel("Chip").selectOption("1000");
  await button("banker").click();
  await page.route("**/PlayRound", (route) => route.abort());
  await button("Deal").click();
  await expect(async () => {
    await page.clock.runFor(1000);
    expect(await page.getByRole("alert").textContent()).toContain("do not know yet");
  }).toPass({ intervals: [20] });
  for (const name of ["Clear", "Undo", "banker", "Deal"]) await expect(button(name)).toBeDisabled();

  await button("Cancel the bet").click();
  await expect(page.getByRole("alert")).toHaveText("Your bet did not play.");
  await page.unroute("**/PlayRound");
  await button("Clear").click();
  await page.getByLabel("Chip").selectOption("20");
  await button("banker").click();
  await button("Deal").click();
  await expect(page.getByRole("status")).toContainText("Net -20 · Verified");
  await expect(page.getByText("Balance")).toHaveText("Balance 9,980");
});

test("a table in euros shows the wallet's balance, and not the credits", async ({ page }) => {
  await page.goto("/?table=euros&outcome=player");
  await expect(page.getByText("Balance")).toHaveText("Balance €1,000.00");
  await page.getByRole("button", { name: /^Banker €/ }).click();
  await page.getByRole("button", { name: "Deal" }).click();
  await expect(page.getByRole("status")).toContainText("Net -€0.20 · Verified");
  await expect(page.getByText("Balance")).toHaveText("Balance €999.80");
});
