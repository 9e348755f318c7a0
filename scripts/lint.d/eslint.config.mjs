// scripts/lint installs ESLint under build/, where a plain import would not find its rules.
import { createRequire } from "node:module";

const { configs } = createRequire(new URL("../../build/node/", import.meta.url))("@eslint/js");

// tsc knows the browser's names, and finds the undefined ones.
export default [configs.recommended, { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } }];
