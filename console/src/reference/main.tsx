import { render } from "preact";
import { Reference } from "./Reference";

render(<Reference />, document.body);
