// The official client knows only the shop's URL. It goes from a 401 to a token, and from a 403 to a wider one.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import type {
  OAuthClientProvider,
  OAuthDiscoveryState,
  StoredOAuthClientInformation,
  StoredOAuthTokens,
} from "@modelcontextprotocol/client";
import { listen, startAuthorizationServer } from "./authorization-server.ts";

/** Keeps what a client would, and stands in for its user's browser. */
class Provider implements OAuthClientProvider {
  redirectUrl = "http://127.0.0.1/callback";
  clientMetadata = { redirect_uris: [this.redirectUrl], token_endpoint_auth_method: "none" };
  scopesAsked: (string | null)[] = [];
  callback = new URLSearchParams();
  #client?: StoredOAuthClientInformation;
  #tokens?: StoredOAuthTokens;
  #discovery?: OAuthDiscoveryState;
  #verifier = "";

  clientInformation = () => this.#client;
  saveClientInformation = (client: StoredOAuthClientInformation) => void (this.#client = client);
  tokens = () => this.#tokens;
  saveTokens = (tokens: StoredOAuthTokens) => void (this.#tokens = tokens);
  discoveryState = () => this.#discovery;
  saveDiscoveryState = (state: OAuthDiscoveryState) => void (this.#discovery = state);
  codeVerifier = () => this.#verifier;
  saveCodeVerifier = (verifier: string) => void (this.#verifier = verifier);

  async redirectToAuthorization(url: URL): Promise<void> {
    this.scopesAsked.push(url.searchParams.get("scope"));
    const response = await fetch(url, { redirect: "manual" });
    this.callback = new URL(response.headers.get("location") ?? "").searchParams;
  }
}

async function check(url: URL, mode: "auto" | "legacy", revision: string): Promise<void> {
  const authProvider = new Provider();
  const newClient = () => new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  const first = new StreamableHTTPClientTransport(url, { authProvider });
  await assert.rejects(newClient().connect(first), UnauthorizedError);
  await first.finishAuth(authProvider.callback);

  const [client, transport] = [newClient(), new StreamableHTTPClientTransport(url, { authProvider })];
  await client.connect(transport);
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  assert.ok((await client.listTools()).tools.some((tool) => tool.name === "refund"));
  const status = await client.callTool({ name: "order_status", arguments: { order_id: "A-1001" } });
  assert.match(JSON.stringify(status.structuredContent), /kettle/);

  const refund = () => client.callTool({ name: "refund", arguments: { order_id: "A-1001", amount_cents: 5 } });
  await assert.rejects(refund(), UnauthorizedError);
  await transport.finishAuth(authProvider.callback);
  assert.match(JSON.stringify((await refund()).structuredContent), /"refunded_cents":5/);
  assert.deepEqual(authProvider.scopesAsked, ["orders", "orders refund"]);
  await client.close();
}

// The shop must know its own URL before it starts.
const probe = createServer();
const port = await listen(probe);
const { issuer, server } = await startAuthorizationServer();
await once(probe.close(), "close");

const url = new URL(`http://127.0.0.1:${port}/mcp`);
const flags = ["--issuer", issuer, "--audience", url.href, "--scope", "orders", "--step-up", "refund"];
const shop = spawn(process.argv[2], ["serve", "--http", `${port}`, ...flags], { stdio: ["ignore", "ignore", "pipe"] });
process.on("exit", () => shop.kill());
assert.match(String(await once(shop.stderr, "data")), /Serving MCP/);
shop.stderr.pipe(process.stderr);

await check(url, "auto", "2026-07-28");
await check(url, "legacy", "2025-11-25");
shop.kill();
server.close();
console.log("2 clients signed in and stepped up");
