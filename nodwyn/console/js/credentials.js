// Getting and keeping this browser's token.
//
// It is kept in localStorage, which belongs to one origin. A cookie would be sent to every
// other port of this host, and so to any server that a task's command starts.

const KEY = "nodwyn.token";

export const savedToken = () => localStorage.getItem(KEY);
export const forgetToken = () => localStorage.removeItem(KEY);

async function post(step, body) {
  const response = await fetch(`/auth/${step}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(15_000),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function signIn(step, body) {
  localStorage.setItem(KEY, (await post(step, body)).token);
}

/** True, false, or undefined when nodwyn cannot be asked. */
export const isSignedIn = (token) =>
  post("check", { secret: token }).then(
    (answer) => answer.signed_in,
    () => undefined,
  );

export const useTicket = (secret) => signIn("ticket", { secret });

export const isInvitationOpen = (secret) =>
  post("check-invitation", { secret }).then(
    (answer) => answer.open,
    () => true, // using it will say what is wrong
  );

export const useInvitation = (secret, name) =>
  signIn("invitation", { secret, name, old_token: savedToken() ?? "" });

export async function enrolPasskey(secret, name) {
  const options = await post("passkey/enrol-options", { secret, name });
  const publicKey = passkeys().parseCreationOptionsFromJSON(options);
  const credential = (await navigator.credentials.create({ publicKey }).catch(explain)).toJSON();
  await signIn("passkey/enrol", { secret, name, credential, challenge: options.challenge });
}

export async function usePasskey() {
  const options = await post("passkey/options", {});
  const publicKey = passkeys().parseRequestOptionsFromJSON(options);
  const credential = (await navigator.credentials.get({ publicKey }).catch(explain)).toJSON();
  await signIn("passkey", { credential, challenge: options.challenge });
}

/** A browser does not say whether the request was cancelled or found no passkey. */
function explain(error) {
  if (error.name !== "NotAllowedError") throw error;
  throw new Error("No passkey was used: the request was cancelled, or this device has none here.");
}

function passkeys() {
  if (window.PublicKeyCredential?.parseRequestOptionsFromJSON) return PublicKeyCredential;
  throw new Error("This browser is too old for passkeys here. Update it, or use an invitation.");
}
