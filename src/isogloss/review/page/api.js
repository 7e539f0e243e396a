// Requests to the server. Their addresses are relative, so they carry the secret in the page's own.

export class ServerError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const address = (path, query) => `${path}?${new URLSearchParams(query)}`;

export async function get(path, query) {
  return checked(await fetch(address(path, query)));
}

export async function post(path, body = {}, options = {}) {
  return checked(await fetch(path, { method: "POST", body: JSON.stringify(body), ...options }));
}

async function checked(response) {
  if (!response.ok) throw new ServerError(response.status, await response.text());
  return response;
}
