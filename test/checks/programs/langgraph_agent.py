"""A LangGraph agent with stock OpenTelemetry instrumentation. It knows nothing of Causelog.

OPENAI_BASE_URL and the OTEL_EXPORTER_OTLP_* variables say where its calls and spans go.
"""

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openinference.instrumentation import using_session
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
LangChainInstrumentor().instrument(tracer_provider=provider)


@tool
def weather(city: str) -> str:
    """Tells the weather in a city."""
    return f"It is snowing heavily in {city} this afternoon."


model = ChatOpenAI(model="gpt-4o-mini", temperature=0).bind_tools([weather])


def think(state: MessagesState) -> MessagesState:
    return {"messages": [model.invoke(state["messages"])]}


graph = StateGraph(MessagesState)
graph.add_node("think", think)
graph.add_node("tools", ToolNode([weather]))
graph.add_edge(START, "think")
graph.add_conditional_edges("think", tools_condition)
graph.add_edge("tools", "think")

with using_session("trip-planning"):
    graph.compile(name="forecaster").invoke({"messages": [("user", "Do I need a warm coat in Oslo today?")]})
provider.shutdown()
