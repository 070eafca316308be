import { useState } from "preact/hooks";
import { callApi, encodePath, sendRequest } from "../lib/api";
import { formatLocalDate, capitalize } from "../lib/format";
import { useApi } from "../lib/hooks";
import { type Role, roles } from "../lib/types";
import { DialogButton, type FormFieldReader, LabelledField, NewPassword } from "../components/actions";
import { Await, Badge, Card, EmptyState, Notice, Page, Table } from "../components/layout";

interface User {
  name: string;
  role: Role;
  createdAt: string;
}

interface Token {
  name: string;
  role?: Role;
  subjects?: string[];
  createdBy: string;
  expiresAt?: string;
}

const roleDescriptions = {
  viewer: "Viewer: sees everything but payloads",
  operator: "Operator: also payloads, resend, cancel and replay",
  admin: "Admin: also partners, users and tokens",
};

const RoleField = ({ role = "viewer" }: { role?: Role }) => (
  <LabelledField label="Role">
    <select name="role">
      {roles.map((option) => (
        <option value={option} selected={option === role}>
          {roleDescriptions[option]}
        </option>
      ))}
    </select>
  </LabelledField>
);

const NameField = () => (
  <LabelledField label="Name">
    <input name="name" autocomplete="off" required />
  </LabelledField>
);

function Users() {
  const resource = useApi<{ users: User[] }>("/v1/users");
  const sendChange = (method: string, target: string, body?: object) =>
    sendRequest(method, target, body).then(resource.reload);
  const addUser = (getField: FormFieldReader) =>
    sendChange("POST", "/v1/users", {
      name: getField("name").trim(),
      role: getField("role"),
      password: getField("password"),
    });
  const renderActions = ({ name, role }: User) => {
    const target = encodePath`/v1/users/${name}`;
    return (
      <div class="actions end" key={name}>
        <DialogButton
          label="Role"
          title={`Change the role of ${name}`}
          submitLabel="Change"
          requiredRole="admin"
          action={(getField) => sendChange("PATCH", target, { role: getField("role") })}
        >
          <RoleField role={role} />
        </DialogButton>
        <DialogButton
          label="Password"
          title={`Set a password for ${name}`}
          submitLabel="Set"
          requiredRole="admin"
          action={(getField) => sendChange("PATCH", target, { password: getField("password") })}
        >
          <NewPassword />
        </DialogButton>
        <DialogButton
          label="Remove"
          title={`Remove ${name}?`}
          submitLabel="Remove"
          requiredRole="admin"
          danger
          action={() => sendChange("DELETE", target)}
        >
          <p>Their sessions end at once. Tokens that they created stay.</p>
        </DialogButton>
      </div>
    );
  };
  const addButton = (
    <DialogButton label="Add user" title="Add a user" submitLabel="Add" requiredRole="admin" primary action={addUser}>
      <NameField />
      <RoleField />
      <NewPassword />
    </DialogButton>
  );
  return (
    <Card title="Users" actions={addButton}>
      <Await resource={resource}>
        {({ users }) =>
          users.length === 0 ? (
            <EmptyState title="No users yet">
              Give each person a user, so that the admin log says who did what.
            </EmptyState>
          ) : (
            <Table
              rows={users}
              columns={[
                ["Name", (row) => <b>{row.name}</b>],
                ["Role", (row) => <Badge>{capitalize(row.role)}</Badge>],
                ["Added", (row) => formatLocalDate(row.createdAt)],
                ["", renderActions, "right"],
              ]}
            />
          )
        }
      </Await>
    </Card>
  );
}

function TokenFields() {
  const [bySubject, setBySubject] = useState(true);
  return (
    <>
      <NameField />
      <LabelledField label="For">
        <select onChange={(event) => setBySubject(event.currentTarget.selectedIndex === 0)}>
          <option>A private process, limited to subjects</option>
          <option>A script or monitor, with a role</option>
        </select>
      </LabelledField>
      {bySubject ? (
        <LabelledField label="Subjects" hint="One to a line. * stands for one element, and > for the rest.">
          <textarea name="subjects" rows={3} required />
        </LabelledField>
      ) : (
        <RoleField />
      )}
      <LabelledField label="Expires after" hint="Such as 90d. Leave it empty for never.">
        <input name="lifetime" />
      </LabelledField>
    </>
  );
}

function Tokens() {
  const resource = useApi<{ tokens: Token[] }>("/v1/tokens");
  const createToken = async (getField: FormFieldReader) => {
    const { token } = await callApi<{ token: string }>("POST", "/v1/tokens", {
      name: getField("name").trim(),
      role: getField("role"),
      subjects: getField("subjects").split(/\s+/).filter(Boolean),
      lifetime: getField("lifetime").trim(),
    });
    resource.reload();
    return (
      <>
        <Notice tone="warn">Copy it now. It is not shown again.</Notice>
        <code class="secret">{token}</code>
      </>
    );
  };
  const renderRevokeButton = ({ name }: Token) => (
    <DialogButton
      key={name}
      label="Revoke"
      title={`Revoke ${name}?`}
      submitLabel="Revoke"
      requiredRole="admin"
      danger
      action={() => sendRequest("DELETE", encodePath`/v1/tokens/${name}`).then(resource.reload)}
    >
      <p>Every node refuses it within a second.</p>
    </DialogButton>
  );
  return (
    <Card
      title="Tokens"
      actions={
        <DialogButton
          label="Create token"
          title="Create a token"
          submitLabel="Create"
          requiredRole="admin"
          action={createToken}
        >
          <TokenFields />
        </DialogButton>
      }
    >
      <Await resource={resource}>
        {({ tokens }) =>
          tokens.length === 0 ? (
            <EmptyState title="No tokens yet">
              Give each program a token that reaches only the subjects that it needs.
            </EmptyState>
          ) : (
            <Table
              rows={tokens}
              columns={[
                ["Name", (row) => <b>{row.name}</b>],
                [
                  "Rights",
                  (row) => (row.role ? <Badge>{capitalize(row.role)}</Badge> : <code>{row.subjects?.join(", ")}</code>),
                ],
                ["Created by", (row) => row.createdBy],
                ["Expires", (row) => (row.expiresAt ? formatLocalDate(row.expiresAt) : "Never")],
                ["", renderRevokeButton, "right"],
              ]}
            />
          )
        }
      </Await>
    </Card>
  );
}

export const AccessPage = () => (
  <Page title="Users and tokens" subtitle="People sign in as users; programs send tokens.">
    <Users />
    <Tokens />
  </Page>
);
