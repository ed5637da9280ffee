import { useState } from "preact/hooks";
import { signInWithPassword, signInWithToken } from "../api/auth";
import { Button } from "../ui/Button";
import { Field, Form, type Values } from "../ui/Form";
import { Brand } from "../ui/Frame";
import { Heading } from "../ui/Heading";

export function SignIn() {
  const [withKey, setWithKey] = useState(false);
  const submit = (values: Values) =>
    withKey
      ? signInWithToken(values.text("key").trim())
      : signInWithPassword(values.text("email").trim(), values.text("password"));
  return (
    <main class="sign-in">
      <Brand />
      <div class="card">
        <Heading title="Sign in" />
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
        <Button
          label={withKey ? "Use a password" : "Use an API key"}
          onClick={() => setWithKey(!withKey)}
        />
      </div>
    </main>
  );
}
