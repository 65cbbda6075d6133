// Print the codes of what the Khronos validator finds in a GLB, hints apart, as a JSON list.
const bytes = new Uint8Array(require("fs").readFileSync(process.argv[2]));
require("gltf-validator")
  .validateBytes(bytes, { maxIssues: 100 })
  .then(({ issues }) => issues.messages.filter((issue) => issue.severity < 3))
  .then((found) => console.log(JSON.stringify(found.map((issue) => issue.code))));
