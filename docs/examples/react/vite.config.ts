import { defineConfig } from "vite";

const target = process.env.BACCARAT_URL ?? "http://127.0.0.1:8080";

// The page reaches the service under its own origin, so the service needs no --cors-origin.
export default defineConfig({
  server: { proxy: { "/baccarat/": { target, rewrite: (path) => path.replace("/baccarat", "") } } },
});
