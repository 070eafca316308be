// Serves the console, rebundled on each reload, and proxies all other requests to the gateway at WAYBILL_URL.
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";

const gateway = process.env.WAYBILL_URL ?? "http://127.0.0.1:8080";
const port = Number(process.argv[2] ?? 8090);
const bundleDirectory = mkdtempSync(join(tmpdir(), "waybill-console-"));
const contentTypes = new Map([
  ["/console.js", "text/javascript"],
  ["/console.css", "text/css"],
]);

createServer((clientRequest, clientResponse) => {
  const { url = "/", method, headers } = clientRequest;
  const type = contentTypes.get(url);
  if (type) return clientResponse.setHeader("Content-Type", type).end(readFileSync(join(bundleDirectory, url)));
  const forwardRequest = () => {
    const upstreamRequest = request(gateway + url, { method, headers }, (upstreamResponse) =>
      upstreamResponse.pipe(clientResponse.writeHead(upstreamResponse.statusCode ?? 502, upstreamResponse.headers)),
    );
    clientRequest.pipe(upstreamRequest.on("error", () => clientResponse.destroy()));
  };
  if (url !== "/") return forwardRequest();
  return execFile("gateway/console/bundle", [bundleDirectory], (error) =>
    error ? clientResponse.end(error.message) : forwardRequest(),
  );
}).listen(port, "127.0.0.1", () => console.log(`http://127.0.0.1:${port}`));
