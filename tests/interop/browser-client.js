// A page that tries the MCP server named after its `#`, and reports to its own origin.
const server = globalThis.location.hash.slice(1);
const signedIn = { authorization: "Bearer alice,refund" };

function post(headers, message) {
  return fetch(`${server}/mcp`, {
    method: "POST",
    headers: { "content-type": "application/json", accept: "application/json, text/event-stream", ...headers },
    body: JSON.stringify({ jsonrpc: "2.0", ...message }),
  });
}

async function listAndCall(send) {
  const ask = async (method, params) => {
    const events = await (await send(method, params)).text();
    return JSON.parse(events.match(/^data: ?(\{.*)$/m)[1]).result;
  };
  const { tools } = await ask("tools/list", {});
  const { structuredContent } = await ask("tools/call", { name: "refund", arguments: { cents: 2 } });
  return { listed: tools.some((tool) => tool.name === "refund"), result: structuredContent };
}

const attempts = {
  async metadata() {
    const headers = { "mcp-protocol-version": "2026-07-28" };
    const response = await fetch(`${server}/.well-known/oauth-protected-resource/mcp`, { headers });
    return (await response.json()).resource;
  },

  async challenge() {
    const response = await post({}, { id: 1, method: "tools/list" });
    return response.headers.get("www-authenticate").match(/resource_metadata="(.*?)"/)[1];
  },

  current() {
    const _meta = {
      "io.modelcontextprotocol/protocolVersion": "2026-07-28",
      "io.modelcontextprotocol/clientCapabilities": {},
    };
    return listAndCall((method, params) => {
      const named = params.name ? { "mcp-name": params.name } : {};
      const headers = { ...signedIn, ...named, "mcp-protocol-version": "2026-07-28", "mcp-method": method };
      return post(headers, { id: 1, method, params: { ...params, _meta } });
    });
  },

  async older() {
    const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "page", version: "1" } };
    const opened = await post(signedIn, { id: 0, method: "initialize", params });
    const session = opened.headers.get("mcp-session-id");
    const headers = { ...signedIn, "mcp-protocol-version": "2025-11-25", "mcp-session-id": session };
    await post(headers, { method: "notifications/initialized" });
    const used = await listAndCall((method, params) => post(headers, { id: method, method, params }));
    await fetch(`${server}/mcp`, { method: "DELETE", headers });
    return used;
  },
};

const report = {};
for (const [name, attempt] of Object.entries(attempts)) {
  report[name] = await attempt().catch(String);
}
await fetch("/report", { method: "POST", body: JSON.stringify(report) });
