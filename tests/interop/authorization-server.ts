// Just enough of an OAuth server, on loopback: registration, a code with PKCE, and a signed token.
// Its one user, alice, consents to whatever is asked.
import assert from "node:assert/strict";
import { createHash, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

function token(claims: object): string {
  const encode = (part: object): string => Buffer.from(JSON.stringify(part)).toString("base64url");
  const signed = `${encode({ alg: "RS256", typ: "at+jwt", kid: "key-1" })}.${encode(claims)}`;
  return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
}

export async function listen(server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

export async function startAuthorizationServer(): Promise<{ issuer: string; server: Server }> {
  const server = createServer();
  const issuer = `http://127.0.0.1:${await listen(server)}`;
  const grants = new Map<string, URLSearchParams>();

  const documents: Record<string, (body: string) => object> = {
    "/.well-known/openid-configuration": () => ({
      issuer,
      authorization_endpoint: `${issuer}/authorize`,
      token_endpoint: `${issuer}/token`,
      registration_endpoint: `${issuer}/register`,
      jwks_uri: `${issuer}/keys`,
      response_types_supported: ["code"],
      subject_types_supported: ["public"],
      id_token_signing_alg_values_supported: ["RS256"],
      code_challenge_methods_supported: ["S256"],
    }),
    "/keys": () => ({ keys: [{ ...publicKey.export({ format: "jwk" }), kid: "key-1" }] }),
    "/register": (body) => ({ ...JSON.parse(body), client_id: randomUUID() }),
    "/token": (body) => {
      const form = new URLSearchParams(body);
      const grant = grants.get(form.get("code") ?? "");
      assert.ok(grant);
      const proof = createHash("sha256").update(form.get("code_verifier") ?? "");
      assert.equal(proof.digest("base64url"), grant.get("code_challenge"));
      // The token holds only what the client asked for, so the client must have learnt both.
      const [scope, aud] = [grant.get("scope"), grant.get("resource")];
      const claims = { iss: issuer, sub: "alice", aud, scope, exp: Math.floor(Date.now() / 1000) + 600 };
      return { access_token: token(claims), token_type: "Bearer", expires_in: 600, scope };
    },
  };

  server.on("request", async (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "/", issuer);
    if (pathname === "/authorize") {
      const code = randomUUID();
      grants.set(code, searchParams);
      response.writeHead(302, { location: `${searchParams.get("redirect_uri")}?code=${code}` }).end();
      return;
    }
    const document = documents[pathname]?.(await text(request));
    response.writeHead(document ? 200 : 404, { "content-type": "application/json" });
    response.end(JSON.stringify(document ?? {}));
  });
  return { issuer, server };
}
