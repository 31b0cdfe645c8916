import { defineConfig } from "@playwright/test";

const port = Number(process.env.PORT ?? 4173);

export default defineConfig({
  testDir: "tests",
  webServer: { command: `vite preview --host 127.0.0.1 --port ${port} --strictPort`, port },
  use: { baseURL: `http://127.0.0.1:${port}`, launchOptions: { executablePath: process.env.CHROMIUM } },
});
