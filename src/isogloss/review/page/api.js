// Requests to the server. Their addresses are relative, so they carry the secret in the page's own.

export const address = (path, query) => `${path}?${new URLSearchParams(query)}`;

export function get(path, query) {
  return request(address(path, query));
}

export function post(path, body = {}, options = {}) {
  return request(path, { method: "POST", body: JSON.stringify(body), ...options });
}

/** A failure is thrown with a message for the person. */
async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("isogloss review is not running. Start it again.");
  });
  if (response.status === 403) throw new Error("isogloss review was started again. Go on in the page that it opened.");
  if (!response.ok) throw new Error(await response.text());
  return response;
}
