"""A prompt chain in durable mode. The text is stored after each link, so a resume starts at the next one."""

from pydantic import BaseModel

from constal import Context, Step, agent

LINKS = ("Outline a help article on this topic.", "Write the article from this outline.", "Make this shorter.")


class Draft(BaseModel):
    text: str
    link: int = 0


@agent(id="article", version="1.0.0", mode="durable")
class Article:
    def init(self, topic: str) -> Draft:
        return Draft(text=topic)

    async def step(self, state: Draft, ctx: Context) -> Step[Draft]:
        response = await ctx.turn(system=LINKS[state.link], objective=state.text)
        draft = Draft(text=response.text, link=state.link + 1)
        return Step(draft, done=draft.link == len(LINKS))

    def output(self, state: Draft) -> str:
        return state.text
