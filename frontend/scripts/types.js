/**
 * Writes `src/api/schema.ts` from the OpenAPI document on stdin. With `--check`, fails if it is out of date.
 *
 * It covers the routes that `src/api/types.ts` names, as in `Replies["GET /api/v1/status"]`.
 */
import { readFileSync, writeFileSync } from "node:fs";
import { json } from "node:stream/consumers";

import { compile } from "json-schema-to-typescript";

const API = new URL("../src/api/", import.meta.url);
const OUTPUT = new URL("schema.ts", API);
const BANNER = "/** Generated from the server's OpenAPI document by `npm run types`. Do not edit it. */";

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value, name)]));

/** Rewrites a schema in the older dialect that the generator reads. Descriptions stay in the Python source. */
function convert(schema, field) {
  const { description, title, default: _, properties, prefixItems, items, anyOf, ...rest } = schema;
  if (rest.$ref) return { $ref: rest.$ref.replace("components/schemas", "$defs") };
  if (anyOf) return { anyOf: anyOf.map((each) => convert(each, field)) };
  if (field === "geometry" && rest.type === "object") return { tsType: "GeoJSON.Geometry" };
  if (prefixItems) return { ...rest, items: prefixItems.map((each) => convert(each)) };
  if (items) return { type: "array", items: convert(items) };
  if (properties) {
    // A field that has a default is optional in a request, but replies include it. (The few types with
    // `omit_defaults` do not, and the front end reads none of those.)
    const defaulted = Object.keys(properties).filter((name) => "default" in properties[name]);
    const required = [...(rest.required ?? []), ...defaulted];
    return { ...rest, required, properties: mapValues(properties, convert), additionalProperties: false };
  }
  if (rest.type === "object")
    return { ...rest, additionalProperties: convert(rest.additionalProperties ?? {}) };
  return Object.keys(rest).length > 0 ? rest : { tsType: "unknown" };
}

function replyOf(document, route) {
  const [method, path] = route.split(" ");
  const responses = document.paths[path]?.[method.toLowerCase()]?.responses ?? {};
  const schema = (responses[200] ?? responses[201])?.content?.["application/json"]?.schema;
  if (!schema || Object.keys(schema).length === 0) throw new Error(`${route} declares no type of reply.`);
  return convert(schema);
}

const document = await json(process.stdin);
const named = readFileSync(new URL("types.ts", API), "utf8").matchAll(/Replies\["(.+?)"\]/g);
const routes = [...new Set([...named].map(([, route]) => route))].sort();
const root = {
  type: "object",
  properties: Object.fromEntries(routes.map((route) => [route, replyOf(document, route)])),
  required: routes,
  additionalProperties: false,
  $defs: mapValues(document.components.schemas, (schema, name) => ({
    ...convert(schema),
    title: name.replaceAll("_", ""),
  })),
};
const types = await compile(root, "Replies", { bannerComment: BANNER, style: { printWidth: 110 } });

if (!process.argv.includes("--check")) writeFileSync(OUTPUT, types);
else if (readFileSync(OUTPUT, "utf8") !== types) {
  console.error("src/api/schema.ts is out of date; run `npm run types` in frontend/.");
  process.exitCode = 1;
}
