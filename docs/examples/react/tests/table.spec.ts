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
  await expect(page.getByRole("alert")).toHaveText("banker takes at most 1,000");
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
