import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  js.configs.recommended,
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
  { files: ["tests/edi_parsers/**"], languageOptions: { sourceType: "commonjs" } },
  ...typescript.config({
    files: ["**/*.ts", "**/*.tsx"],
    extends: typescript.configs.recommendedTypeChecked,
    languageOptions: { parserOptions: { projectService: true } },
  }),
  { rules: { eqeqeq: "error" } },
];
