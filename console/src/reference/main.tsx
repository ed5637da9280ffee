import { render } from "preact";

render(<h1>SPACE</h1>, document.body);
