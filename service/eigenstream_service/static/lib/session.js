// The token, and what the service last made of it.
import { signal } from "./signal.js";

const KEY = "eigenstream.token";

export const token = signal(sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY));
export const needsSignIn = signal(false);

export function signIn(secret, remember) {
  forget();
  (remember ? localStorage : sessionStorage).setItem(KEY, secret);
  token.set(secret);
  needsSignIn.set(false);
}

export function signOut() {
  forget();
  location.reload(); // so that nothing read with the token stays in the page
}

function forget() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}

// Signing in or out in one tab does the same in the others.
addEventListener("storage", ({ key }) => key === KEY && location.reload());
