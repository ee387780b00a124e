import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

export default defineConfig([
  // Virtual environments and builds contain third-party JavaScript.
  globalIgnores([".*/", "dist/", "runs/"]),
  js.configs.recommended,
  {
    files: ["bcs/ui/viewer/frontend/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-implicit-globals": "error",
      // An undeclared variable with one of these names would silently resolve to `window`'s.
      "no-restricted-globals": ["error", "close", "event", "frames", "length", "name", "open", "origin", "status", "top"],
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": ["error", { destructuring: "all" }],
    },
  },
]);
