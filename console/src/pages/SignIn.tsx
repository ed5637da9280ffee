import { useState } from "preact/hooks";
import type { Schemas } from "space-sdk";
import { signInWithPassword, signInWithToken } from "../api/auth";
import { api } from "../api/client";
import { useQuery } from "../lib/query";
import { Button } from "../ui/Button";
import { Field, Form, type Values } from "../ui/Form";
import { Brand } from "../ui/Frame";
import { Heading } from "../ui/Heading";
import { Loaded } from "../ui/Loaded";

function SignInForm({ hasPasswords }: { hasPasswords: boolean }) {
  const [prefersKey, setPrefersKey] = useState(false);
  const withKey = prefersKey || !hasPasswords;
  const submit = (values: Values) =>
    withKey
      ? signInWithToken(values.text("key").trim())
      : signInWithPassword(values.text("email").trim(), values.text("password"));
  return (
    <>
      <Form key={withKey} verb="Sign in" submit={submit}>
        {withKey ? (
          <Field
            label="API key"
            name="key"
            type="password"
            pattern="\s*[!-~]+\s*"
            hint="On the server's machine, “space env” prints one as SPACE_API_TOKEN."
            required
          />
        ) : (
          <>
            <Field label="Email" name="email" autocomplete="username" required />
            <Field
              label="Password"
              name="password"
              type="password"
              autocomplete="current-password"
              required
            />
          </>
        )}
      </Form>
      {hasPasswords && (
        <Button
          label={withKey ? "Use a password" : "Use an API key"}
          onClick={() => setPrefersKey(!withKey)}
        />
      )}
    </>
  );
}

export function SignIn() {
  const config = useQuery(
    "config",
    () => api().get<Schemas["LoginConfig"]>("/auth/v1/config"),
    "once",
  );
  return (
    <main class="sign-in">
      <Brand />
      <div class="card">
        <Heading title="Sign in" />
        <Loaded query={config}>
          {(found) => <SignInForm hasPasswords={found.password_login_enabled} />}
        </Loaded>
      </div>
    </main>
  );
}
